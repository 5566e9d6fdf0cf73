// Draws the board: the points, and the server's latest answer around them.

import { setup, state } from "./state.js";
import { MARKERS, byId, circle, cross, element, fill, hexagon, line, path, rounded, star, text } from "./svg.js";

const board = byId("board");
let side = 1;
let radius = 1;

export const pixelsPerUnit = () => side / (2 * setup.reach);
export const toPixels = ([x, y]) => [(setup.reach + x) * pixelsPerUnit(), (setup.reach - y) * pixelsPerUnit()];
export const fromPixels = (x, y) => [x / pixelsPerUnit() - setup.reach, setup.reach - y / pixelsPerUnit()];

const marks = (shape, places, size) => places.map((place) => shape(...toPixels(place), size)).join("");
const trace = (places) => line(places.map(toPixels));
const outline = (flat) => trace(Array.from({ length: flat.length / 2 }, (_, i) => flat.slice(2 * i, 2 * i + 2))) + "Z";
const across = (y) => trace([[-2, y], [2, y]]);

function axes() {
  const { table } = state.data;
  const isLasso = state.mode === "lasso";
  if (!isLasso && !table) return [];
  const names = isLasso ? ["coefficient w₁", "coefficient w₂"] : [table.chosen.x, table.chosen.y];
  const [xs, ys] = (isLasso ? [[-1, 1], [-1, 1]] : table.ranges).map((ends) => ends.map((end) => rounded(end, 6)));
  const [near, far] = [toPixels([-1, 0])[0], toPixels([1, 0])[0]];
  const turned = (y, anchor, words) => text(-y, 14, anchor, words, { transform: "rotate(-90)" });
  return [
    text(near - 4, side - 6, "start", xs[0]),
    text(side / 2, side - 6, "middle", names[0]),
    text(far + 4, side - 6, "end", xs[1]),
    turned(far + 4, "start", ys[0]),
    turned(side / 2, "middle", names[1]),
    turned(near - 4, "end", ys[1]),
  ];
}

export function drawData() {
  side = board.clientWidth;
  radius = Math.min(4.6, Math.max(2.7, side / Math.sqrt(state.data.points.length + 200) / 6.5));
  fill(byId("axes"), axes());
  if (state.mode === "lasso") {
    byId("points").replaceChildren(path("truth", marks(star, [state.truth], 10)));
    return;
  }
  const layers = [true, false].flatMap((isHeldOut) =>
    MARKERS.map((shape, label) => {
      const own = state.data.points.filter((point) => point[2] === label && point[3] === isHeldOut);
      return path(`${isHeldOut ? "held-out" : "point"} c${label}`, marks(shape, own, radius * (isHeldOut ? 0.72 : 1)));
    }),
  );
  fill(byId("points"), layers);
}

export function drawCursor(place, isHolding) {
  const [x, y] = toPixels(place);
  const sights = `M${x - 18} ${y}h10m16 0h10M${x} ${y - 18}v10m0 16v10`;
  byId("cursor").setAttribute("d", sights + (isHolding ? circle(x, y, 13) : ""));
}

function landmarks(bumps) {
  const places = state.data.landmarks;
  // While one is being added or removed, the answer is for other landmarks.
  const weights = bumps?.weights.length === places.length ? bumps.weights : places.map(() => 0);
  const colour = (i) => (weights[i] ? `c${bumps.favours[i]}` : "");
  const glow = (place, i) =>
    path(`bump ${colour(i)}`, marks(circle, [place], state.sigma * pixelsPerUnit()), {
      "fill-opacity": (0.25 * weights[i]) / Math.max(...weights),
    });
  return {
    under: [...places.flatMap((place, i) => (weights[i] ? [glow(place, i)] : [])), path("dotted", across(state.level))],
    over: places.map((place, i) => path(`landmark ${colour(i)}`, marks(hexagon, [place], 9))),
  };
}

function classes(answer) {
  const { regions = [], support = [], crossed = [], edge } = answer;
  const outlines = (rings) => rings.map(outline).join("");
  const predicted = regions.map((region) => outlines(region.predicted));
  const placed = state.mode === "landmarks" ? landmarks(answer.bumps) : { under: [], over: [] };
  const isSvm = edge !== "probability";
  // Among landmarks, marks on the points would hide what the picture is about.
  const isMarked = state.mode !== "landmarks";
  return {
    under: [
      ...regions.flatMap(({ label, clear }, i) => [
        path(`region c${label}`, predicted[i]),
        path(`region margin c${label}`, outlines(clear)),
      ]),
      ...placed.under,
      path("boundary", predicted.join("")),
      path("support", marks(circle, isMarked ? support : [], 2 * radius)),
      path("crossed", marks(cross, isMarked ? crossed : [], 1.42 * radius)),
    ],
    over: placed.over,
    legend: [
      ["point", circle(10, 9, 5), "training"],
      ["held-out", circle(10, 9, 3.5), "held out"],
      ["boundary", "M0 9h20", "boundary"],
      ["margin", "M0 9h20", isSvm ? "margin" : "90% sure"],
      isMarked && isSvm && ["support", circle(10, 9, 7), "support vector"],
      isMarked && ["crossed", cross(10, 9, 5), isSvm ? "violator" : "misclassified"],
      !isMarked && ["landmark", hexagon(10, 9, 6), "landmark, ringed at σ"],
    ],
  };
}

function lasso(answer) {
  if (!answer.ball) return { under: [], over: [], legend: [] };
  return {
    under: [
      path("rule", trace([[-1, 0], [2, 0]]) + trace([[0, -1], [0, 2]])),
      path("contour", answer.contours.map(outline).join("")),
      path("touching", outline(answer.touching)),
      path("ball", outline(answer.ball)),
      path("dotted", trace(answer.path)),
    ],
    over: [path("point c1", marks(circle, [answer.centre], 6)), path("solution", marks(circle, [answer.solution], 7))],
    legend: [
      ["ball", MARKERS[3](10, 9, 5.5), "equal penalty"],
      ["touching", circle(10, 9, 6.5), "equal loss"],
      ["solution", circle(10, 9, 6), "solution"],
      ["dotted", "M1 9h20", "its path"],
      ["point c1", circle(10, 9, 5), "least squares"],
      ["truth", star(10, 9.5, 6.5), "truth"],
    ],
  };
}

export function drawAnswer(answer) {
  const { under, over, legend } = (state.mode === "lasso" ? lasso : classes)(answer);
  fill(byId("under"), under);
  fill(byId("over"), over);
  const entries = legend.filter(Boolean).map(([style, d, name]) => {
    const entry = document.createElement("li");
    entry.append(element("svg", { "aria-hidden": true }, path(style, d)), name);
    return entry;
  });
  fill(byId("legend"), entries);
}
