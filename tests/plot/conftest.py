import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def drawn(ax):
    """Return the line, patch or collection whose label starts in the given way."""

    def find(name):
        (found,) = (each for each in ax.get_children() if str(each.get_label()).startswith(name))
        return found

    return find
