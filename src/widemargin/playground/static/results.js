// The figures and the small charts beside the board.

import { className, state } from "./state.js";
import { byId, element, line, path, rounded, text } from "./svg.js";

const SYMBOLS = { C: "C", sigma: "σ", degree: "the degree", alpha: "λ" };
const EDGE = { left: 36, right: 12, top: 28, bottom: 20 };

function ticks(low, high, count) {
  const rough = (high - low || 0.05) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, i) => (first + i) * step);
}

function ticksAcross(left, right, isLog) {
  const decades = [-2, -1, 0, 1, 2, 3, 4].flatMap((power) => (right - left < 3 ? [1, 3] : [1]).map((x) => x * 10 ** power));
  return isLog ? decades : ticks(left, right, 7);
}

// Each of `series` is [style, heights, name or nothing]; `now` is the place to highlight.
function chart(svg, { xs, series, isLog, now, format = rounded }) {
  const [width, height] = [svg.clientWidth, svg.clientHeight];
  const warp = isLog ? Math.log10 : (x) => x;
  const [left, right] = [Math.min(...xs), Math.max(...xs)].map(warp);
  const all = series.flatMap(([, heights]) => heights);
  const levels = ticks(Math.min(0, ...all), Math.max(0, ...all), 5);
  const toX = (x) => EDGE.left + ((warp(x) - left) / (right - left)) * (width - EDGE.left - EDGE.right);
  const toY = (y) => EDGE.top + ((levels.at(-1) - y) / (levels.at(-1) - levels[0])) * (height - EDGE.top - EDGE.bottom);
  const places = ticksAcross(left, right, isLog).filter((x) => warp(x) >= left - 1e-9 && warp(x) <= right + 1e-9);
  const curve = ([style, heights]) => {
    const corners = heights.map((y, i) => [toX(xs[i]), toY(y)]);
    const ends = style.includes("part") ? [xs.at(-1), xs[0]].map((x) => [toX(x), toY(0)]) : [];
    return path(`series ${style}`, line([...corners, ...ends]));
  };
  const key = ([style, , name], i) =>
    element("g", { transform: `translate(${EDGE.left + 92 * i} 12)` }, path(`series ${style}`, "M0 0h18"), text(23, 4, "start", name));
  svg.replaceChildren(
    ...levels.map((y) => path(y ? "grid" : "rule", `M${EDGE.left} ${toY(y)}H${width - EDGE.right}`)),
    ...levels.map((y) => text(EDGE.left - 6, toY(y) + 4, "end", format(y))),
    ...places.map((x) => text(toX(x), height - 4, "middle", x >= 1000 ? `${rounded(x / 1000)}k` : rounded(x))),
    path("now", now ? `M${toX(now)} ${EDGE.top}V${height - EDGE.bottom}` : ""),
    ...series.map(curve),
    ...series.filter(([, , name]) => name).map(key),
  );
}

export function drawErrors({ slider, values, training, heldOut }) {
  byId("errors-title").textContent = `Error as ${SYMBOLS[slider]} changes`;
  if (!values) return byId("errors").replaceChildren();
  const series = [["training", training, "training"], ["", heldOut, "held out"]].filter(([, errors]) => errors[0] !== null);
  const format = slider === "alpha" ? rounded : (share) => `${rounded(100 * share)}%`;
  chart(byId("errors"), { xs: values, series, isLog: slider !== "degree", now: state[slider], format });
}

function drawParts({ bumps, path: coefs, alphas }) {
  const [title, svg] = [byId("parts-title"), byId("parts")];
  if (bumps) {
    title.textContent = `Bumps add up to the score for ${className(bumps.label)}`;
    const parts = bumps.parts.map((heights, i) => [`part c${bumps.favours[i]}`, heights]);
    chart(svg, { xs: bumps.xs, series: [...parts, ["", bumps.total, "their sum, plus a constant"]] });
  } else if (coefs) {
    title.textContent = "Coefficients as λ changes";
    const series = ["w₁", "w₂"].map((name, j) => [j ? "c3" : "c0", coefs.map((coef) => coef[j]), name]);
    chart(svg, { xs: alphas, series, isLog: true, now: state.alpha });
  } else {
    title.textContent = "";
    svg.replaceChildren();
  }
}

function size({ solution, used, support, crossed }) {
  if (solution) return ["Coefficients", solution.map((w) => (w ? w.toFixed(2).replace("-", "−") : "0")).join(", ")];
  if (used) return [state.mode === "landmarks" ? "Landmarks used" : "Features used", `${used[0]} of ${used[1]}`];
  return state.model === "svm" ? ["Support vectors", support?.length ?? "–"] : ["Misclassified", crossed?.length ?? "–"];
}

export function drawResults(answer) {
  const isLasso = state.mode === "lasso";
  const shown = (error) => (error == null ? "–" : isLasso ? error.toFixed(2) : `${(100 * error).toFixed(1)}%`);
  byId("training-name").textContent = `Training ${isLasso ? "MSE" : "error"}`;
  byId("held-out-name").textContent = `Held-out ${isLasso ? "MSE" : "error"}`;
  byId("training").textContent = shown(answer.training);
  byId("held-out").textContent = shown(answer.heldOut);
  [byId("size-name").textContent, byId("size").textContent] = size(answer);
  drawParts(answer);
}
