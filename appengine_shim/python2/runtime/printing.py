"""The print statement and function, and reading a line from the terminal."""

import io
import sys
from typing import Any

from appengine_shim.python2.dialect import to_bytes
from appengine_shim.python2.runtime import text

__python2__ = True


def _write(stream: Any, string: str) -> None:
    if not string.isascii() and isinstance(stream, io.TextIOBase):
        string = to_bytes(string).decode("utf-8", "surrogateescape")
    stream.write(string)


def _swap_softspace(stream: Any, pending: bool) -> bool:
    """`softspace` says that the last print ended with a comma, so the next owes a space."""
    before = getattr(stream, "softspace", False)
    if before != pending:
        try:  # noqa: SIM105 (`suppress` would take as long as the rest of a print)
            stream.softspace = 1 if pending else 0
        except (AttributeError, TypeError):
            pass
    return before is True or before == 1


def print_item(stream: Any, value: Any) -> Any:
    """Prints one item of a print statement. Returns the stream, to chain the next."""
    target = sys.stdout if stream is None else stream
    if _swap_softspace(target, False):
        target.write(" ")
    string = value if type(value) is str else text.either_text(value)
    if string.isascii():
        target.write(string)
    else:
        _write(target, string)
    if not (isinstance(value, str) and string.endswith(("\n", "\t", "\r", "\x0b", "\x0c"))):
        _swap_softspace(target, True)
    return stream


def print_newline(stream: Any) -> None:
    """Ends a print statement that has no trailing comma."""
    target = sys.stdout if stream is None else stream
    target.write("\n")
    _swap_softspace(target, False)


def finish_line() -> None:
    """Ends a line that a print statement left open, as Python 2 did on exit."""
    if _swap_softspace(sys.stdout, False):
        sys.stdout.write("\n")


def print_function(*values: Any, sep: str | None = None, end: str | None = None, file: Any = None) -> None:
    """The `print` of `from __future__ import print_function`."""
    line = (" " if sep is None else sep).join(map(text.either_text, values)) + ("\n" if end is None else end)
    _write(sys.stdout if file is None else file, line)


def raw_input(prompt: Any = "") -> str:
    """A line of standard input, without its ending."""
    if _swap_softspace(sys.stdout, False):
        sys.stdout.write(" ")
    return text.legacy_str(input(text.either_text(prompt)))
