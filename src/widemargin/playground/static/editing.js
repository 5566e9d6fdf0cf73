// Adds, moves and removes what is on the board, by pointer or by keyboard.

import { drawCursor, fromPixels, pixelsPerUnit } from "./board.js";
import { className, remember, setup, state } from "./state.js";
import { byId } from "./svg.js";

const REACH_IN_PIXELS = { mouse: 9, touch: 16, pen: 12, key: 9 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const board = byId("board");
let held = null;
let cursor = [0, 0];

const onBoard = (place) => place.map((value) => +Math.max(-setup.reach, Math.min(setup.reach, value)).toFixed(3));
const isLandmark = (item) => state.data.landmarks.includes(item);
const say = (words) => (byId("spoken").textContent = words);

// The landmark tool passes over points, so that a landmark can be put among them.
function movable() {
  if (state.mode === "lasso") return [state.truth];
  const { points, landmarks } = state.data;
  if (state.mode === "classifier") return points;
  return state.tool === "landmark" ? landmarks : [...landmarks, ...points];
}

function nearest([x, y], device) {
  const distance = (item) => Math.hypot(item[0] - x, item[1] - y) * pixelsPerUnit() - (item.length === 2 ? 6 : 0);
  const near = movable().filter((item) => distance(item) <= REACH_IN_PIXELS[device]);
  return near.sort((a, b) => distance(a) - distance(b))[0] ?? null;
}

function move(item, place) {
  [item[0], item[1]] = onBoard(place);
  if (isLandmark(item)) state.level = +Math.max(-1, Math.min(1, item[1])).toFixed(2);
}

function remove(item) {
  const list = isLandmark(item) ? state.data.landmarks : state.data.points;
  if (list.includes(item)) list.splice(list.indexOf(item), 1);
}

function describe(item) {
  return `${isLandmark(item) ? "landmark" : `${className(item[2])} point`} at ${item[0]}, ${item[1]}`;
}

export function listen(changed, refuse) {
  function add(place) {
    const [list, most, item] =
      state.tool === "landmark"
        ? [state.data.landmarks, setup.mostLandmarks, [0, 0]]
        : [state.data.points, setup.mostPoints, [0, 0, +state.tool, byId("adds-held-out").checked]];
    if (list.length >= most) {
      refuse(`The board holds at most ${most.toLocaleString("en")} of those.`);
      return null;
    }
    remember();
    list.push(item);
    move(item, place);
    changed();
    return item;
  }

  function erase(item) {
    if (!item || state.mode === "lasso") return;
    say(`Removed ${describe(item)}`);
    remember();
    remove(item);
    changed();
  }

  function drag(place) {
    move(held, place);
    changed();
  }

  function placeOf(event) {
    const { left, top } = board.getBoundingClientRect();
    return fromPixels(event.clientX - left - board.clientLeft, event.clientY - top - board.clientTop);
  }

  board.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary) return;
    const place = placeOf(event);
    const item = nearest(place, event.pointerType);
    held = null;
    board.classList.remove("keyed");
    if (event.button === 2) erase(item);
    if (event.button !== 0) return;
    board.setPointerCapture(event.pointerId);
    if (state.mode === "lasso") {
      held = state.truth;
      drag(place);
    } else if (state.tool === "erase") {
      erase(item);
    } else {
      if (item) remember();
      held = item ?? add(place);
    }
  });

  board.addEventListener("pointermove", (event) => {
    const item = nearest(placeOf(event), event.pointerType);
    board.classList.toggle("grabbing", item !== null);
    if (!board.hasPointerCapture(event.pointerId) || !event.isPrimary) return;
    if (held) drag(placeOf(event));
    else if (state.tool === "erase") erase(item);
  });

  board.addEventListener("pointerup", (event) => {
    if (!event.isPrimary) return;
    if (held && placeOf(event).some((value) => Math.abs(value) > setup.reach)) {
      remove(held);
      changed();
    }
    held = null;
  });

  board.addEventListener("pointercancel", () => (held = null));
  board.addEventListener("blur", () => (held = null));
  board.addEventListener("contextmenu", (event) => event.preventDefault());
  board.addEventListener("keyup", (event) => {
    if (event.key !== "Tab") return;
    board.classList.add("keyed");
    drawCursor(state.mode === "lasso" ? state.truth : cursor, false);
  });

  function press(item) {
    if (held) {
      say(`Dropped ${describe(held)}`);
      held = null;
    } else if (state.tool === "erase") {
      erase(item);
    } else if (item) {
      remember();
      [held, cursor] = [item, item.slice(0, 2)];
      say(`Lifted ${describe(item)}`);
    } else {
      const added = add(cursor);
      if (added) say(`Added ${describe(added)}`);
    }
  }

  board.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (state.mode === "lasso") [held, cursor] = [state.truth, state.truth];
    const { key } = event;
    const item = held ?? nearest(cursor, "key");
    if (key in ARROWS) {
      cursor = onBoard(cursor.map((value, axis) => value + ARROWS[key][axis] * (event.shiftKey ? 0.01 : 0.05)));
      if (held) drag(cursor);
    } else if (state.mode === "lasso") {
      return;
    } else if (key === "Enter" || key === " ") {
      press(item);
    } else if (key === "Delete" || key === "Backspace") {
      erase(item);
      held = null;
    } else if (key.toLowerCase() === "n" && movable().length) {
      const next = movable().at((movable().indexOf(item) + (event.shiftKey ? -1 : 1)) % movable().length);
      [held, cursor] = [null, next.slice(0, 2)];
      say(describe(next));
    } else if (/^[1-4]$/.test(key)) {
      document.querySelector(`[name=tool][value="${key - 1}"]`).click();
    } else {
      return;
    }
    event.preventDefault();
    board.classList.add("keyed");
    drawCursor(cursor, held !== null && state.mode !== "lasso");
  });
}
