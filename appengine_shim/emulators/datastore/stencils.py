"""Reads many serialized messages that differ in one field alone, without decoding each.

The caller decodes and checks the first. The others must equal it byte for byte, but for that field and its lengths.
"""

import itertools
import operator
import struct
from collections.abc import Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError

from . import messages, wire

_Packed = messages.view("Packed", items=(1, [int]))


class _Layer(NamedTuple):
    """What surrounds a field's content in one message."""

    before: bytes  # Ends with the field's tag.
    is_sized: bool
    after: bytes


def contents(serialized: Sequence[bytes], *path: int, longest: int) -> list[bytes] | None:
    """What each holds in the field that `path` leads to. None if any differs elsewhere, or is over `longest` in all."""
    lengths = list(map(len, serialized))
    distinct = set(lengths)
    if max(distinct) > longest or not (layers := _layers(serialized[0], path)):
        return None
    head_by_length = {length: _head(layers, length) for length in distinct}
    if not all(head_by_length.values()):
        return None
    tail = b"".join(layer.after for layer in reversed(layers))
    if len(distinct) == 1:
        return _between(head_by_length[lengths[0]], tail, serialized)
    heads = list(map(head_by_length.__getitem__, lengths))
    found = list(map(bytes.removeprefix, serialized, heads))
    if tail:
        found = list(map(bytes.removesuffix, found, itertools.repeat(tail)))
    # A head or tail that did not match was left on, and shows in the total.
    return found if len(b"".join(heads + found)) + len(tail) * len(found) == sum(lengths) else None


def integers(varints: list[bytes]) -> list[int] | None:
    """None unless each is one whole varint."""
    try:
        numbers = _Packed.FromString(messages.first_field(b"".join(varints))).items
        last_bytes = bytes(map(operator.itemgetter(-1), varints))
    except (DecodeError, IndexError):
        return None
    return numbers[:] if len(numbers) == len(varints) and last_bytes.isascii() else None


def are_utf8(strings: list[bytes]) -> bool:
    try:
        b" ".join(strings).decode()  # The space keeps halves of a character apart.
    except UnicodeDecodeError:
        return False
    return True


def _between(head: bytes, tail: bytes, serialized: Sequence[bytes]) -> list[bytes] | None:
    """The quicker way, for messages of one length."""
    layout = f"{len(head)}x{len(serialized[0]) - len(head) - len(tail)}s{len(tail)}x"
    joined = b"".join(serialized)
    found = list(struct.Struct(layout * len(serialized)).unpack(joined))
    return found if head + (tail + head).join(found) + tail == joined else None


def _layers(message: bytes, path: Sequence[int]) -> list[_Layer] | None:
    """From the outside in. None unless each field on the path occurs once."""
    layers = []
    for wanted in path:
        found, tag_start = [], 0
        for number, start, end in wire.fields(message):
            if number == wanted:
                found.append((tag_start, start, end))
            tag_start = end
        if len(found) != 1:
            return None
        ((tag_start, start, end),) = found
        wire_type = message[tag_start] & 7
        tag = messages.varint(wanted << 3 | wire_type)
        layers.append(_Layer(message[:tag_start] + tag, wire_type == wire.SIZED, message[end:]))
        message = message[start:end]
    return layers


def _head(layers: list[_Layer], length: int) -> bytes:
    """What precedes the content in a message of this length. Empty if no such message has the length."""
    head = b""
    for before, is_sized, after in layers:
        length -= len(before) + len(after)
        head += before
        if is_sized:
            width = 1 if length <= 0x80 else 2 if length <= 0x4001 else 3
            length -= width
            if length < 0 or len(size := messages.varint(length)) != width:
                return b""
            head += size
    return head if length >= 0 else b""
