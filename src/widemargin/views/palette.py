"""The colours of Okabe and Ito (2008), which stay apart under each kind of colour blindness."""

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7A7A7A")
BLUE, ORANGE, *_, GREY = COLOURS
INK = "#1B2430"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
