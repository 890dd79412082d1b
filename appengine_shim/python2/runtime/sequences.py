"""The builtins that gave lists, and those that take or give single bytes."""

import itertools
import operator
from collections.abc import Iterable
from typing import Any, Self

from appengine_shim.python2.dialect import to_bytes, to_legacy
from appengine_shim.python2.runtime import arithmetic, text
from appengine_shim.python2.runtime.stand_ins import stand_in

__python2__ = True

_MAKERS = {
    text.STR: text.make_str,
    text.UNICODE: text.make_unicode,
    int: arithmetic.make_int,
    float: arithmetic.make_float,
}


def legacy_range(*ends: int) -> list[int]:
    """Python 2's `range`."""
    return list(range(*ends))


def legacy_zip(*sequences: Iterable[Any]) -> list[tuple[Any, ...]]:
    """Python 2's `zip`."""
    return list(zip(*sequences, strict=False))


def legacy_map(function: Any, first: Iterable[Any], /, *others: Iterable[Any]) -> list[Any]:
    """Python 2's `map`, which pads short sequences with None."""
    if others:
        rows = itertools.zip_longest(first, *others)
        return list(rows) if function is None else [function(*row) for row in rows]
    if function is None:
        return list(first)
    if function is text.STR:
        return [f"{item}" if type(item) is int else text.make_str(item) for item in first]
    if isinstance(function, type):
        function = _MAKERS.get(function, function)
    # A comprehension lets a StopIteration out, where `map` would take it for the end.
    return list(map(function, first)) if type(function) is type else [function(item) for item in first]


def legacy_filter(function: Any, items: Iterable[Any], /) -> Any:
    """Python 2's `filter`, which keeps a string a string and a tuple a tuple."""
    kept = filter(function, items)
    return "".join(kept) if isinstance(items, str) else tuple(kept) if isinstance(items, tuple) else list(kept)


class _Characters(dict[int, str]):
    def __missing__(self, code: Any) -> str:
        if not 0 <= operator.index(code) < 256:
            raise ValueError("chr() arg not in range(256)")
        return self[operator.index(code)]


class _Codes(dict[str, int]):
    def __missing__(self, character: Any) -> int:
        return ord(character)


# Tables, because looking in one runs no Python.
legacy_chr = _Characters((code, to_legacy(bytes([code]))) for code in range(256)).__getitem__
legacy_ord = _Codes((legacy_chr(code), code) for code in range(256)).__getitem__


def apply(function: Any, args: Iterable[Any] = (), kwargs: dict[str, Any] | None = None, /) -> Any:
    """`function(*args, **kwargs)`."""
    return function(*args, **kwargs or {})


def _buffer(data: Any, offset: int = 0, size: int = -1, /) -> str:
    """A copy of part of some bytes, where Python 2 gave a view."""
    return to_legacy(bytes(to_bytes(data))[offset : None if size < 0 else offset + size])


def _taking_strings(name: str) -> Any:
    native = getattr(bytearray, name)

    def method(self: bytearray, /, *args: Any) -> Any:
        result = native(self, *map(to_bytes, args))
        return ByteArray(result) if type(result) is bytearray else result

    return method


class ByteArray(bytearray):
    """A `bytearray` that takes legacy strings wherever it takes bytes."""

    def __init__(self, source: Any = b"", encoding: str | None = None, errors: str = "strict") -> None:
        if encoding is not None:
            source = source.encode(encoding, "surrogateescape" if errors == "strict" else errors)
        elif isinstance(source, list | tuple):
            source = [legacy_ord(item) if isinstance(item, str) else item for item in source]
        super().__init__(text.implicit_bytes(source))

    def __radd__(self, other: Any) -> Self:
        return type(self)(to_bytes(other) + bytes(self))

    def __setitem__(self, index: Any, value: Any) -> None:
        is_byte = isinstance(value, str) and not isinstance(index, slice)
        super().__setitem__(index, legacy_ord(value) if is_byte else to_bytes(value))

    def join(self, pieces: Iterable[Any]) -> "ByteArray":
        return ByteArray(super().join(map(to_bytes, pieces)))

    def append(self, item: Any) -> None:
        super().append(legacy_ord(item) if isinstance(item, str) else item)


for _name in (
    *("__add__", "__iadd__", "__mul__", "__eq__", "__ne__", "__contains__", "__getitem__", "count", "endswith"),
    *("extend", "find", "index", "lstrip", "partition", "replace", "rfind", "rstrip", "split", "startswith", "strip"),
):
    setattr(ByteArray, _name, _taking_strings(_name))
ByteArray.__name__ = "bytearray"

BUFFER = stand_in("buffer", object, is_instance=lambda value: False, make=_buffer, native=memoryview)
BYTEARRAY = stand_in("bytearray", ByteArray, is_instance=lambda value: isinstance(value, bytearray))
MEMORYVIEW = stand_in(
    "memoryview",
    object,
    is_instance=lambda value: isinstance(value, memoryview),
    make=lambda data: memoryview(to_bytes(data)),
    native=memoryview,
)
