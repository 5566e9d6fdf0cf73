"""Times the playground in Chromium, from a slider's move to the next painted frame.

python -m benchmarks.playground
"""

import shutil
from statistics import median

import numpy as np
from playwright.sync_api import Page, sync_playwright

from tests.playground_server import running_playground

N_POINTS = 500
# Mode, model, features and penalty.
CASES = [
    ("classifier", "svm", "rbf", "l2"),
    ("classifier", "svm", "poly", "l2"),
    ("classifier", "svm", "linear", "l2"),
    ("classifier", "svm", "products", "l1"),
    ("classifier", "logistic", "products", "l2"),
    ("classifier", "logistic", "products", "l1"),
    ("classifier", "logistic", "rbf", "l2"),
    ("landmarks", "svm", "rbf", "l2"),
    ("lasso", "svm", "rbf", "l1"),
]
_SLIDE = """async ([points, mode, model, features, penalty]) => {
  const { state } = await import("/static/state.js");
  Object.assign(state, { mode, model, features, penalty });
  state.data.points = points;
  const slider = document.getElementById(mode === "lasso" ? "alpha" : "C");
  const [stage, times] = [document.getElementById("stage"), []];
  for (let step = -2; step <= 12; step++) {
    const started = performance.now();
    slider.value = +slider.min + ((slider.max - slider.min) * Math.abs(step)) / 12;
    slider.dispatchEvent(new Event("input"));
    await new Promise((done) => new MutationObserver((_, observer) => {
      if (stage.ariaBusy === "false") done(observer.disconnect());
    }).observe(stage, { attributes: true }));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    if (step >= 0) times.push(performance.now() - started);
  }
  return times;
}"""


def spiral_arms(n_classes: int) -> list[list[float]]:
    rng = np.random.default_rng(0)
    labels, radius = rng.integers(n_classes, size=N_POINTS), np.sqrt(rng.uniform(size=N_POINTS))
    angle = 4 * radius + 2 * np.pi * labels / n_classes
    X = radius * [np.cos(angle), np.sin(angle)] + 0.12 * rng.normal(size=(2, N_POINTS))
    rows = zip(*X.clip(-1, 1).round(3).tolist(), labels.tolist(), strict=True)
    return [[*row, False] for row in rows]


def time_cases(page: Page) -> None:
    print(f"Milliseconds over the whole range of C, at {N_POINTS} training points: median (worst)")
    for case in CASES:
        found = {count: page.evaluate(_SLIDE, [spiral_arms(count), *case]) for count in (2, 4)}
        cells = (f"{k} classes {median(x):3.0f} ({max(x):3.0f})" for k, x in found.items())
        print(f"{' '.join(case):36}", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    with running_playground() as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        time_cases(page)
