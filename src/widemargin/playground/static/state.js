// All that the user has chosen, and the scene that the server is told of.

export const setup = JSON.parse(document.getElementById("setup").textContent);

const LETTERS = ["A", "B", "C", "D"];
const MOST_UNDONE = 100;

export const state = {
  mode: "classifier",
  tool: "0",
  model: "svm",
  features: "rbf",
  penalties: { points: "l2", lasso: "l1" },
  get penalty() {
    return this.penalties[this.mode === "lasso" ? "lasso" : "points"];
  },
  set penalty(value) {
    this.penalties[this.mode === "lasso" ? "lasso" : "points"] = value;
  },
  C: 10,
  sigma: 0.316,
  degree: 3,
  level: 0,
  focus: 0,
  alpha: 0.422,
  correlation: 0.3,
  noise: 0.6,
  truth: [0.75, 0],
  touched: "C", // the slider that the error chart runs along
  // A point is [x, y, class, is held out], and a landmark [x, y].
  data: { ...preset("Rings"), landmarks: [[0, 0], [-0.75, 0.1], [0.55, 0.55], [0.45, -0.65]] },
};

export function preset(name) {
  return { preset: name, points: structuredClone(setup.presets[name] ?? []), table: null };
}

export const className = (label) => state.data.table?.names[label] ?? LETTERS[label];

const earlier = [];
export const canUndo = () => earlier.length > 0;

export function remember() {
  earlier.push(structuredClone(state.data));
  earlier.splice(0, earlier.length - MOST_UNDONE);
}

export function undo() {
  state.data = earlier.pop() ?? state.data;
}

const features = () => (state.mode === "landmarks" ? "landmarks" : state.features);

// Which parts of the page apply now; elements name one in their data-when.
export function applies() {
  const points = state.mode !== "lasso";
  return {
    [state.mode]: true,
    points,
    parts: state.mode !== "classifier",
    penalty: !points || !["rbf", "poly"].includes(features()),
    sigma: points && ["rbf", "landmarks"].includes(features()),
    degree: points && ["poly", "products"].includes(features()),
  };
}

export function chartedSlider() {
  if (state.mode === "lasso") return "alpha";
  return applies()[state.touched] ? state.touched : "C";
}

export function scene() {
  const { mode, model, penalty, C, sigma, degree, level, focus, alpha, correlation, noise, truth } = state;
  if (mode === "lasso") return { mode, truth, penalty, alpha, correlation, noise };
  const { points, landmarks } = state.data;
  return { mode: "classes", points, landmarks, model, features: features(), penalty, C, sigma, degree, level, focus };
}
