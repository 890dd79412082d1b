"""Finds a serialized message's fields one at a time, in no more memory for a million than for one."""

from collections.abc import Iterator

_VARINT, SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10


def fields(message: bytes) -> Iterator[tuple[int, int, int]]:
    """Each field's number, and where its content starts and ends. Finding damage is left to protobuf."""
    end = 0
    while end < len(message):
        tag, start = _varint(message, end)
        if tag & 7 == SIZED:
            length, start = _varint(message, start)
            end = start + length
        else:
            end = _varint(message, start)[1] if tag & 7 == _VARINT else start + _FIXED_BYTES.get(tag & 7, 0)
        yield tag >> 3, start, min(end, len(message))


def _varint(message: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    number = count = 0
    for byte in message[start : start + _LONGEST_VARINT]:
        number |= (byte & 0x7F) << 7 * count
        count += 1
        if byte < 0x80:
            break
    return number, start + count
