"""The playground, used by mouse, finger and keyboard."""

import pytest
from matplotlib import pyplot
from playwright.sync_api import expect

from tests.playground_server import running_playground


@pytest.fixture(scope="module")
def address():
    with running_playground() as address:
        yield address


class Playground:
    def __init__(self, page):
        self.page = page
        self.scene()

    def scene(self):
        """Wait until the picture is up to date, and return what it is a picture of."""
        expect(self.page.locator("#stage")).to_have_attribute("aria-busy", "false")
        return self.page.evaluate("async () => (await import('/static/state.js')).scene()")

    def text(self, name):
        self.scene()
        return self.page.inner_text(f"#{name}")

    def shapes(self, style):
        self.scene()
        paths = self.page.locator(f"#board .{style}").all()
        return sum(path.get_attribute("d").count("M") for path in paths)

    def at(self, x, y):
        box = self.page.locator("#board").bounding_box()
        return box["x"] + box["width"] * (0.5 + x / 2.2), box["y"] + box["height"] * (0.5 - y / 2.2)

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=4)
        self.page.mouse.up()

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def choose(self, name):
        self.page.get_by_role("radio", name=name, exact=True).check()

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def hold(self, question):
        """Keep back the next request for `question`; return a function that lets it go."""
        routes = []
        self.page.route(f"**/api/{question}*", lambda route: routes.append(route), times=1)

        def release():
            while not routes:
                self.page.wait_for_timeout(10)
            with self.page.expect_response(f"**/api/{question}*"):
                routes[0].continue_()

        return release


@pytest.fixture
def play(visit, address):
    return Playground(visit(address))


def near(*point):
    return pytest.approx(list(point), abs=0.015)


def test_points_are_added_dragged_and_removed(play):
    play.press("Clear")
    assert "two classes" in play.text("message")
    for name, place in zip("ABCD", [(-0.5, 0), (0.5, 0), (0, 0.6), (0, -0.6)], strict=True):
        play.choose(name)
        play.page.mouse.click(*play.at(*place))
    assert (play.text("size"), play.shapes("support"), play.text("message")) == ("4", 4, "")

    play.drag((-0.5, 0), (-0.8, 0.3))
    assert play.scene()["points"][0] == near(-0.8, 0.3, 0, False)
    play.drag((-0.8, 0.3), (-1.2, 0.3))
    play.page.mouse.click(*play.at(0.5, 0), button="right")
    play.choose("Erase")
    play.page.mouse.click(*play.at(0, 0.6))
    assert play.scene()["points"] == [near(0, -0.6, 3, False)]
    play.press("Undo")
    assert play.shapes("point") == 2


def test_held_out_points_are_scored_and_not_fitted(play):
    play.press("Separable")
    before = play.text("size")
    play.page.get_by_label("add as held out").check()
    play.page.mouse.click(*play.at(0.9, 0.9))
    assert (play.text("size"), play.text("held-out")) == (before, "4.0%")
    play.press("Hold out a third")
    assert play.shapes("held-out") == 24


def test_a_finger_adds_and_drags(visit, address):
    play = Playground(visit(address, "phone"))
    play.page.touchscreen.tap(*play.at(-1, 1))
    assert play.scene()["points"][-1] == near(-1, 1, 0, False)
    session = play.page.context.new_cdp_session(play.page)
    for kind, places in ("Start", [(-1, 1)]), ("Move", [(-0.9, 0.7)]), ("End", []):
        touches = [dict(zip("xy", play.at(*place), strict=True)) for place in places]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    assert play.scene()["points"][-1] == near(-0.9, 0.7, 0, False)


def test_the_keyboard_is_enough(play):
    play.press("Clear")
    play.page.get_by_label("add as held out").focus()
    play.keys("Tab", "Enter", "ArrowRight", "ArrowRight", "2", "Enter")
    expect(play.page.locator("#cursor")).to_be_visible()
    assert play.scene()["points"] == [[0, 0, 0, False], [0.1, 0, 1, False]]
    play.keys("n", "Enter", "ArrowUp", "Shift+ArrowLeft", "Enter", "n", "Delete")
    assert play.scene()["points"] == [[-0.01, 0.05, 0, False]]
    assert play.text("spoken") == "Removed B point at 0.1, 0"
    play.keys("Control+z", "Tab", "ArrowRight", "Tab", "Tab", "End")
    scene = play.scene()
    assert (len(scene["points"]), scene["model"], scene["C"]) == (2, "logistic", 10_000)


def test_each_preset_is_learnt(play):
    for name in "Separable", "One outlier", "Rings", "XOR", "Spirals", "Overlap", "Four classes":
        play.press(name)
        assert float(play.text("held-out").rstrip("%")) < 25
        assert play.shapes("boundary") >= 2


def test_sliders_move_the_picture_and_the_errors(play):
    play.press("Overlap")
    play.page.fill("#C", "-1")
    soft = int(play.text("size"))
    play.page.fill("#C", "4")
    assert int(play.text("size")) < soft
    play.page.fill("#sigma", "-1.3")
    assert play.text("training") == "0.0%"
    assert float(play.text("held-out").rstrip("%")) > 20
    expect(play.page.locator("#errors-title")).to_contain_text("\N{GREEK SMALL LETTER SIGMA}")

    play.choose("Logistic regression")
    play.page.select_option("#features", "products")
    play.page.fill("#degree", "4")
    play.page.fill("#C", "0")
    assert play.text("size") == "14 of 14"
    play.choose("L1")
    assert int(play.text("size").split()[0]) < 8


def test_landmarks_are_placed_and_their_bumps_add_up(play):
    play.choose("Landmarks")
    play.press("Clear")
    assert "Place a landmark" in play.text("message")
    for place in (0, 0), (0.8, 0.3):
        play.page.mouse.click(*play.at(*place))
    assert (play.text("size"), play.shapes("bump")) == ("2 of 2", 2)
    assert play.page.locator("#parts .part").count() == 2
    assert float(play.text("training").rstrip("%")) < 10


def test_the_lassos_solution_slides_to_a_corner(play):
    play.choose("Lasso")
    play.page.fill("#alpha", "-2")
    assert not play.text("size").endswith(", 0")
    play.page.fill("#alpha", "-0.2")
    assert play.text("size").endswith(", 0")
    play.drag((0.75, 0), (0, -1))
    assert play.text("size").startswith("0, ")
    assert [play.shapes(style) for style in ("ball", "contour", "dotted")] == [1, 5, 1]


def test_tuning_moves_the_sliders(play):
    play.page.fill("#C", "-2")
    assert float(play.text("held-out").rstrip("%")) > 30
    play.press("Tune for me")
    expect(play.page.locator("#outcome")).to_contain_text("cross-validation")
    assert float(play.text("held-out").rstrip("%")) < 6


def test_the_copied_code_gives_the_errors_on_the_page(play, monkeypatch, capsys):
    play.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    play.press("Copy as Python")
    expect(play.page.locator("#listing-title")).to_contain_text("Copied", ignore_case=True)
    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", pyplot.close)
    exec(play.page.evaluate("() => navigator.clipboard.readText()"), {})
    printed = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert printed == [play.text("training"), play.text("held-out")]


def load(play, text):
    file = {"name": "pets.csv", "mimeType": "text/csv", "buffer": text.encode()}
    play.page.set_input_files("#file", file)


def test_a_table_is_loaded_and_its_names_stay_text(play):
    load(play, "<b>x</b>,y,z,kind\n1,2,9,<img src=x>\n2,4,8,dog\n3,3,1,dog\n")
    expect(play.page.locator("#notes")).to_have_text("pets.csv: 3 points.")
    assert "<b>x</b>" in play.page.text_content("#axes")
    assert "<img src=x>" in play.text("tools")
    play.page.select_option("#column-y", "z")
    expect(play.page.locator("#axes")).to_contain_text("z")
    assert [-1, 1, 0, False] in play.scene()["points"]

    load(play, "name\nrex\n")
    expect(play.page.locator("#notes")).to_contain_text("needs two")
    assert play.shapes("point") == 3


def test_a_late_picture_does_not_overwrite_a_newer_one(play):
    play.page.fill("#C", "3")
    wanted = play.text("size")
    release = play.hold("picture")
    play.page.fill("#C", "-2")
    play.page.fill("#C", "3")
    play.page.wait_for_timeout(300)
    release()
    play.page.wait_for_timeout(300)
    assert play.text("size") == wanted


def test_a_late_search_or_table_is_set_aside(play):
    release = play.hold("tuned")
    play.press("Tune for me")
    play.page.fill("#C", "-2")
    release()
    expect(play.page.locator("#outcome")).to_contain_text("set aside")
    assert play.scene()["C"] == 0.01

    release = play.hold("table")
    load(play, "x,y\n1,2\n3,4\n")
    play.press("XOR")
    release()
    expect(play.page.locator("#notes")).to_contain_text("not loaded")
    assert len(play.scene()["points"]) == 180


def test_a_lost_server_is_reported_and_then_found_again(play):
    play.page.route("**/api/picture", lambda route: route.abort(), times=1)
    play.press("XOR")
    assert "does not answer" in play.text("message")
    play.press("Rings")
    assert play.text("message") == ""


@pytest.mark.parametrize("screen", ["phone", "tablet", "desktop"])
def test_every_mode_fits_the_screen(screen, visit, address, overflow):
    play = Playground(visit(address, screen))
    for mode in "Landmarks", "Lasso", "Classifier":
        play.choose(mode)
        play.scene()
        assert overflow(play.page) <= 0
        assert play.page.locator("#board").bounding_box()["width"] > 320
