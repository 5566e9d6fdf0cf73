// Joins the controls, the server and the drawings.

import { drawAnswer, drawData } from "./board.js";
import { listen } from "./editing.js";
import { ask, oneAtATime } from "./requests.js";
import { drawErrors, drawResults } from "./results.js";
import { applies, canUndo, chartedSlider, className, preset, remember, scene, setup, state, undo } from "./state.js";
import { MARKERS, byId, rounded } from "./svg.js";

const PAUSE_BEFORE_CHART = 150;
const PATIENCE = 1000;

const all = (selector) => [...document.querySelectorAll(selector)];
const sceneText = () => JSON.stringify(scene());
const presetButtons = all("#presets button:not(#load)");
const sliders = Object.entries(setup.sliders);

let answer = {};
let errors = { slider: "C" };
let chartTimer;
let listedTable;

function note(id, words, isFault = false) {
  byId(id).textContent = words;
  byId(id).classList.toggle("fault", isFault);
}

function showColumns({ table }) {
  byId("columns").hidden = !table;
  if (!table || table === listedTable) return;
  listedTable = table;
  for (const [role, chosen] of Object.entries(table.chosen)) {
    const names = role === "label" ? [...table.columns, ""] : table.numbers;
    byId(`column-${role}`).replaceChildren(...names.map((name) => new Option(name || "(none)", name, false, name === chosen)));
  }
}

function showControls() {
  const applying = applies();
  for (const part of all("[data-when]")) part.hidden = !applying[part.dataset.when];
  for (const radio of all("[type=radio]")) radio.checked = state[radio.name] === radio.value;
  for (const [name, { is_log }] of sliders) {
    byId(name).value = is_log ? Math.log10(state[name]) : state[name];
    byId(`${name}-value`).value = rounded(state[name]);
    byId(name).ariaValueText = rounded(state[name]);
  }
  for (const button of presetButtons) button.ariaPressed = button.textContent === state.data.preset;
  all(".tool bdi").forEach((name, label) => (name.textContent = className(label)));
  byId("features").value = state.features;
  byId("undo").disabled = !canUndo();
  showColumns(state.data);
}

function drawAll() {
  drawData();
  drawAnswer(answer);
  drawResults(answer);
  drawErrors(errors);
}

// The chart needs a dozen fits, so it waits for a pause, and is kept while only its own slider moves.
const chartKey = () => JSON.stringify({ ...scene(), [chartedSlider()]: null, level: null, focus: null });
const refreshErrors = oneAtATime(async () => {
  const [slider, key] = [chartedSlider(), chartKey()];
  if (key === errors.key) return;
  const curves = await ask(`errors?slider=${slider}`, sceneText()).catch(() => null);
  if (key !== chartKey()) return;
  errors = { ...curves, slider, key: curves && key };
  drawErrors(errors);
});

const refreshPicture = oneAtATime(async () => {
  const [started, mode, sent] = [performance.now(), state.mode, sceneText()];
  const slow = setTimeout(() => note("message", "Fitting… A solver is compiled the first time that it is used."), PATIENCE);
  const fresh = await ask("picture", sent).catch((error) => ({ hint: error.message }));
  clearTimeout(slow);
  if (mode !== state.mode) return;
  answer = fresh;
  note("message", answer.hint ?? (answer.converged === false ? "The solver stopped short of the optimum. Lower C." : ""));
  drawAnswer(answer);
  drawResults(answer);
  note("timing", answer.hint ? "" : `${answer.name}: refitted and redrawn in ${Math.round(performance.now() - started)} ms`);
  if (sent !== sceneText()) return;
  byId("stage").ariaBusy = false;
  chartTimer = setTimeout(refreshErrors, errors.values ? PAUSE_BEFORE_CHART : 0);
});

function changed() {
  byId("stage").ariaBusy = true;
  clearTimeout(chartTimer);
  refreshPicture();
  note("outcome", "");
  showControls();
  drawAll();
}

// Each request for other data, and each edit, makes any table that is still on its way stale.
let edition = 0;

function edited() {
  edition += 1;
  if (state.mode !== "lasso" && state.tool !== "landmark") state.data.preset = null;
  changed();
}

function replaceData(data, notes = "") {
  edition += 1;
  remember();
  Object.assign(state.data, data);
  note("notes", notes);
  changed();
}

async function loadTable(file, columns = {}) {
  const own = (edition += 1);
  try {
    if (file.size > setup.mostTableBytes) throw new Error(`The limit is ${setup.mostTableBytes / 2 ** 20} MB.`);
    note("notes", `Reading ${file.name}…`);
    const { points, notes, ...table } = await ask(`table?${new URLSearchParams(columns)}`, file);
    if (own !== edition) throw new Error("The board changed in the meantime.");
    replaceData({ preset: null, points, table: { ...table, file } }, [`${file.name}: ${points.length} points.`, ...notes].join(" "));
  } catch (error) {
    note("notes", `${file.name} was not loaded. ${error.message}`, true);
    listedTable = null;
    showControls();
  }
}

// Runs a button's question, and uses the answer only if the scene is still the one asked about.
function askOnClick(id, question, waiting, use) {
  byId(id).addEventListener("click", async () => {
    if (byId(id).ariaBusy === "true") return;
    const sent = sceneText();
    byId(id).ariaBusy = true;
    note("outcome", waiting);
    const result = await ask(question, sent).catch((error) => ({ hint: error.message }));
    byId(id).ariaBusy = false;
    if (result.hint) note("outcome", result.hint, true);
    else if (sent === sceneText()) use(result);
    else note("outcome", "The picture changed in the meantime, so that answer was set aside.");
  });
}

askOnClick("tune", "tuned", "Searching…", ({ settings, summary }) => {
  Object.assign(state, settings);
  changed();
  note("outcome", summary);
});

askOnClick("copy", "code", "", async (code) => {
  const isCopied = await navigator.clipboard.writeText(code).then(() => true, () => false);
  byId("listing-title").textContent = isCopied ? "Copied to the clipboard" : "Select this code and copy it";
  byId("code").value = code;
  byId("listing").showModal();
  byId("code").scrollTop = byId("code").scrollHeight;
});

for (const radio of all("[type=radio]")) {
  radio.addEventListener("change", () => {
    state[radio.name] = radio.value;
    if (radio.name === "tool" && Number.isInteger(+radio.value)) state.focus = +radio.value;
    if (radio.name === "mode") {
      [answer, errors] = [{}, { slider: chartedSlider() }];
      state.tool = state.mode === "landmarks" ? "landmark" : String(state.focus);
    }
    changed();
  });
}

for (const [name, { is_log }] of sliders) {
  byId(name).addEventListener("input", ({ target }) => {
    state[name] = is_log ? +(10 ** target.value).toPrecision(3) : +target.value;
    if (["C", "sigma", "degree"].includes(name)) state.touched = name;
    changed();
  });
}

byId("features").addEventListener("change", ({ target }) => {
  state.features = target.value;
  changed();
});

for (const button of presetButtons) button.addEventListener("click", () => replaceData(preset(button.textContent)));
byId("clear").addEventListener("click", () => replaceData(state.tool === "landmark" ? { landmarks: [] } : preset(null)));
byId("undo").addEventListener("click", () => {
  edition += 1;
  undo();
  note("notes", "");
  changed();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && state.mode !== "lasso") byId("undo").click();
});

byId("split").addEventListener("click", () => {
  const counts = MARKERS.map(() => 0);
  const shuffled = state.data.points.map((point) => [Math.random(), point]).sort(([a], [b]) => a - b);
  replaceData({ points: shuffled.map(([, [x, y, label]]) => [x, y, label, ++counts[label] % 3 === 0]) });
});

byId("load").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  if (target.files.length) loadTable(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
byId("columns").addEventListener("change", () => {
  const chosen = ["x", "y", "label"].map((role) => [role, byId(`column-${role}`).value]);
  loadTable(state.data.table.file, chosen);
});

setup.colours.forEach((colour, label) => document.documentElement.style.setProperty(`--c${label}`, colour));
all(".tool path").forEach((icon, label) => icon.setAttribute("d", MARKERS[label](0, label === 1 ? 1.5 : 0, 6)));
listen(edited, (words) => note("message", words));
new ResizeObserver(drawAll).observe(byId("frame"));
changed();
