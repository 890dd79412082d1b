"""Checks and encodes many serialized properties that differ only in a scalar value."""

import struct
from collections.abc import Callable, Sequence

from google.protobuf.message import DecodeError

from ..grpc_server import Refusal
from . import keys, messages, ordering, properties, stencils

_VALUE, _SECONDS = 2, 1  # Field numbers.
_LONGEST = properties.MAX_INDEXED_BYTES  # No name or value in such an entry is too long.
_Timestamps = messages.view("Timestamps", items=(1, [messages.view("Time", seconds=(1, int), nanos=(2, int))]))


def examine(entries: Sequence[bytes], database: keys.Database) -> tuple[str, list[bytes]] | None:
    """Their name, and their encoded values if they are indexed. None unless all are alike, valid and normal."""
    try:
        if len(entries[0]) > _LONGEST:  # Before it is decoded.
            return None
        first = messages.Property.FromString(entries[0])
        held = first.value.WhichOneof("value_type")
        if held not in _ENCODERS:
            return None
        is_indexed = properties.examine(entries[0], database)[1]
        values = _encode_distinct(entries, held) if held == "boolean_value" else _encode(entries, held)
    except (DecodeError, Refusal):
        return None
    return (first.key, values if is_indexed else []) if values else None


def _encode(entries: Sequence[bytes], held: str) -> list[bytes] | None:
    field = messages.Value.DESCRIPTOR.fields_by_name[held].number
    contents = stencils.contents(entries, _VALUE, field, longest=_LONGEST)
    return contents and _ENCODERS[held](contents)


def _encode_distinct(entries: Sequence[bytes], held: str) -> list[bytes] | None:
    distinct = list(dict.fromkeys(entries))
    values = _encode(distinct, held)
    return values and list(map(dict(zip(distinct, values, strict=True)).__getitem__, entries))


def _blobs(contents: list[bytes]) -> list[bytes]:
    return ordering.texts(contents, ordering.TEXT)


def _strings(contents: list[bytes]) -> list[bytes] | None:
    return _blobs(contents) if stencils.are_utf8(contents) else None


def _integers(contents: list[bytes]) -> list[bytes] | None:
    numbers = stencils.integers(contents)
    return ordering.integers(numbers, ordering.INTEGER) if numbers else None


def _booleans(contents: list[bytes]) -> list[bytes] | None:
    return [ordering.BOOLEAN + bit for bit in contents] if set(contents) <= {b"\x00", b"\x01"} else None


def _nulls(contents: list[bytes]) -> list[bytes] | None:
    return [ordering.NULL] * len(contents) if contents.count(b"\x00") == len(contents) else None


def _doubles(contents: list[bytes]) -> list[bytes] | None:
    if set(map(len, contents)) != {8}:
        return None
    numbers = struct.unpack(f"<{len(contents)}d", b"".join(contents))
    return [ordering.DOUBLE + ordering.double(number) for number in numbers]


def _timestamps(contents: list[bytes]) -> list[bytes] | None:
    """None if any is out of range or needs rounding."""
    seconds, nanos = _seconds_and_nanos(contents)
    if min(seconds) < properties.EARLIEST_SECOND or max(seconds) > properties.LATEST_SECOND:
        return None
    if not all(0 <= nano < 1_000_000_000 and nano % 1000 == 0 for nano in set(nanos)):
        return None
    microseconds = [second * 1_000_000 + nano // 1000 for second, nano in zip(seconds, nanos, strict=True)]
    return ordering.integers(microseconds, ordering.INTEGER)


def _seconds_and_nanos(timestamps: list[bytes]) -> tuple[list[int], list[int]]:
    first = messages.Timestamp.FromString(timestamps[0])
    varints = stencils.contents(timestamps, _SECONDS, longest=_LONGEST) if first.seconds and not first.nanos else None
    if varints and (seconds := stencils.integers(varints)):
        return seconds, [0] * len(seconds)
    times = _Timestamps.FromString(messages.framed(timestamps)).items[:]
    return [time.seconds for time in times], [time.nanos for time in times]


_ENCODERS: dict[str, Callable[[list[bytes]], list[bytes] | None]] = {
    "blob_value": _blobs,
    "boolean_value": _booleans,
    "double_value": _doubles,
    "integer_value": _integers,
    "null_value": _nulls,
    "string_value": _strings,
    "timestamp_value": _timestamps,
}
