"""Users' text stays text in a terminal and in a spreadsheet."""

import re
import sys

from nd_automl.tree.drawing import printable

_HARMLESS = re.compile(r"[-+]+|[-+]?[\d.,]+([eE][-+]?\d+)?%?")


def say(message: str) -> None:
    """Progress and errors go to stderr."""
    print("\n".join(printable(line) for line in message.split("\n")), file=sys.stderr)


def show(text: str) -> None:
    """Results go to stdout, even where its encoding lacks a character."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _HARMLESS.fullmatch(text)
    return f"'{text}" if risky else text
