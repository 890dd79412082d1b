"""Copies of typed values as they were when yielded, and the memory that values take."""

import sys
from collections.abc import Callable
from typing import Any

from mapreduce.shuffle import limits

IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None)})
SLOT_BYTES = 9  # A place in a list, with its share of the list's spare room.
_SAMPLES = 32

# These give the built-in value that an instance of a subclass holds, whatever the subclass overrides.
_PLAIN: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: bytes.__bytes__,
    bytearray: bytes,
    memoryview: bytes,
}


def capture(value: Any, depth: int = 0) -> tuple[Any, int]:
    """The value in built-in types that nobody else can change, and its size."""
    if type(value) in IMMUTABLE:
        return value, value.__sizeof__()  # The same as `sys.getsizeof`, in a quarter of the time.
    if isinstance(value, (tuple, list, dict)):
        limits.check_nesting(depth + 1)
        parts, size = [], 0
        for part in [part for item in value.items() for part in item] if isinstance(value, dict) else value:
            part, part_size = capture(part, depth + 1)
            parts.append(part)
            size += part_size
            if size > limits.MAX_VALUE_BYTES:
                break
        if isinstance(value, dict):
            copy: Any = dict(zip(parts[::2], parts[1::2], strict=False))
        else:
            copy = tuple(parts) if isinstance(value, tuple) else parts
        return copy, size + sys.getsizeof(copy)
    for kind, plain in _PLAIN.items():
        if isinstance(value, kind):
            return capture(plain(value))
    raise limits.unsupported(value)


def weigh(values: list[Any]) -> int:
    """An estimate from a sample. An object that is in the list many times counts once."""
    sample = values[:: len(values) // _SAMPLES + 1]
    distinct = {id(value): value for value in sample}.values()
    sampled = sum(capture(value)[1] for value in distinct)
    return len(values) * SLOT_BYTES + (sampled if len(distinct) <= 1 else sampled * len(values) // len(sample))
