"""Programs for "Copy as Python"."""

from textwrap import fill

from widemargin.native.arrays import Array


def literal_array(name: str, values: Array) -> str:
    # A no-break space keeps each row on one line.
    rows = ", ".join(repr(row).replace(" ", "\xa0") for row in values.tolist())
    lines = fill(rows, 96, initial_indent="    ", subsequent_indent="    ").replace("\xa0", " ")
    return f"{name} = np.array([\n{lines}\n])"


def program(imports: list[str], data: dict[str, Array], statements: list[str]) -> str:
    head = ["import matplotlib.pyplot as plt", "import numpy as np", *imports]
    arrays = [literal_array(name, values) for name, values in data.items()]
    return "\n\n".join("\n".join(part) for part in (head, arrays, [*statements, "plt.show()\n"]))
