"""Prints docs/reference.md, from the docstrings of the public names."""

import inspect
import re
import textwrap

import widemargin
from widemargin import kernels, linear_model, plot, svm

HEAD = """# Reference

Every public name, from its docstring; `make reference` rebuilds this page. An entry that several
names share is given in full at the first."""
ENTRY = re.compile(r"^(\w+(?:, \w+)*)(?: : .*)?(?:\n    .*)+", re.MULTILINE)


def signature(name, value):
    parameters = inspect.signature(value).parameters.values()
    untyped = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return textwrap.fill(f"{name}{untyped}", 100, subsequent_indent="    ")


def section(name, value, first_owners):
    def shortened(entry):
        first = first_owners.setdefault(entry[0], name)
        return entry[0] if first == name else f"{entry[1]} : see {first}"

    blocks = [signature(name, value), ENTRY.sub(shortened, inspect.getdoc(value))]
    methods = [
        method_name
        for method_name, method in inspect.getmembers(value, inspect.isfunction)
        if not method_name.startswith("_") and method.__module__.startswith("widemargin.")
    ]
    if methods:
        blocks.append(f"Methods: {', '.join(methods)}")
    return "### {}\n\n```text\n{}\n```".format(name, "\n\n".join(blocks))


def page():
    blocks, first_owners, seen = [HEAD], {}, set()
    for module in (svm, linear_model, widemargin, kernels, plot):
        blocks.append(f"## {module.__name__}")
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.ismodule(value) and value not in seen:
                seen.add(value)
                blocks.append(section(name, value, first_owners))
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(page())
