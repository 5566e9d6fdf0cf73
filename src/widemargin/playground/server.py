"""The playground's web application, and the server that runs it on this machine only."""

import contextlib
import inspect
import logging
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from flask import Flask, Response, abort, render_template, request
from sklearn.exceptions import ConvergenceWarning
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from widemargin.native.blas import single_threaded_blas
from widemargin.playground import classes, lasso, scenes
from widemargin.playground.presets import presets
from widemargin.playground.upload import board_of
from widemargin.tables.reading import read_table
from widemargin.tables.source import ReadOptions
from widemargin.views.palette import COLOURS

ADDRESS = "127.0.0.1"
MOST_SCENE_BYTES, MOST_TABLE_BYTES = 2**20, 200 * 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_READING = inspect.getfullargspec(read_table).kwonlyargs
_SCENES = msgspec.json.Decoder(scenes.Classes | scenes.Lasso)


def _json(answer: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, mimetype="application/json")


def _refuse_strangers() -> None:
    """Stop other sites' pages, whether they call this address or point their own name at it."""
    if request.host.partition(":")[0] not in (ADDRESS, "localhost"):
        abort(403, f"The playground answers only to the host names {ADDRESS} and localhost.")
    if request.origin not in (None, f"http://{request.host}"):
        abort(403, "The playground answers only its own page, and not another origin.")


def _body(most_bytes: int) -> bytes:
    request.max_content_length = most_bytes
    try:
        return request.get_data()
    except RequestEntityTooLarge:
        abort(413, f"That is too large: the limit is {most_bytes // 2**20} MB.")


def _answer(question: str) -> Response:
    try:
        scene = _SCENES.decode(_body(MOST_SCENE_BYTES))
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        abort(400, f"That is not a scene: {error}.")
    mode: Any = lasso if isinstance(scene, scenes.Lasso) else classes
    arguments = [request.args.get("slider")] if question == "errors" else []
    try:
        return _json(getattr(mode, question)(scene, *arguments))
    except scenes.Unfinished as lack:
        return _json({"hint": str(lack)})


def _page() -> str:
    setup = {
        "reach": scenes.REACH,
        "mostPoints": scenes.MOST_POINTS,
        "mostLandmarks": scenes.MOST_LANDMARKS,
        "mostTableBytes": MOST_TABLE_BYTES,
        "sliders": {name: slider._asdict() for name, slider in scenes.SLIDERS.items()},
        "colours": COLOURS[: scenes.N_CLASSES],
        "presets": msgspec.to_builtins(presets()),
    }
    return render_template("index.html", setup=setup)


def application(options: ReadOptions) -> Flask:
    app = Flask(__name__)
    app.before_request(_refuse_strangers)
    app.get("/")(_page)
    app.post("/api/<any(picture, errors, tuned, code):question>")(_answer)

    @app.post("/api/table")
    def table() -> Response:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table")
            path.write_bytes(_body(MOST_TABLE_BYTES))
            cells = read_table(path, **{name: getattr(options, name) for name in _READING})
        return _json(board_of(cells, *map(request.args.get, ("x", "y", "label"))))

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> Response:
        return _json({"error": error.description}, error.code or 500)

    @app.errorhandler(ValueError)
    def mistake(error: ValueError) -> Response:
        return _json({"error": str(error)}, 400)

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def _warm_up() -> None:
    """Load the solvers' compiled code while the browser is still opening."""
    scene = scenes.Classes(presets()["Rings"])
    for change in {}, {"model": "logistic", "features": "products", "penalty": "l1"}:
        classes.picture(msgspec.structs.replace(scene, **change))


def serve(port: int, options: ReadOptions, on_ready: Callable[[str], None]) -> None:
    """Serve the playground until interrupted. `on_ready` is given its address."""
    # The page shows whether a fit converged, and waiting in the queue is no fault.
    warnings.simplefilter("ignore", ConvergenceWarning)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server: Any = create_server(
        application(options), host=ADDRESS, port=port, max_request_body_size=MOST_TABLE_BYTES + 1
    )
    # These fits are small, and BLAS's threads stall when the browser has one of their cores.
    with contextlib.closing(server), single_threaded_blas():
        threading.Thread(target=_warm_up, daemon=True).start()
        on_ready(f"http://{ADDRESS}:{server.effective_port}/")
        server.run()
