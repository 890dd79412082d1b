"""Refuses an entity that is far too big without decoding it, which could take a hundred times its size in memory."""

import itertools
from collections.abc import Iterator

from ..grpc_server import Refusal, invalid
from . import keys, messages, properties

MAX_ENTITY_BYTES = 1_048_572
# Rounding timestamps takes a few bytes off an entity, so one that is a little over the limit may yet fit.
LONGEST_DECODED = MAX_ENTITY_BYTES * 3 // 2
_MOST_SEARCHED = 1000
_PROPERTY_TAG = 0x1A
_Text = messages.view("Text", string=(17, bytes), blob=(18, bytes), excluded=(19, bool))
_TextProperty = messages.view("TextProperty", name=(1, str), value=(2, _Text))


def too_big(key: bytes) -> Refusal:
    return invalid(f"entity is too big: {keys.describe(key)} is over {MAX_ENTITY_BYTES} bytes")


def refusal(entity: bytes, key: bytes) -> Refusal:
    """Names the property, if one long string or blob is to blame."""
    for tag, content in itertools.islice(_leading_fields(entity), _MOST_SEARCHED):
        if tag == _PROPERTY_TAG and len(content) > properties.MAX_UNINDEXED_BYTES:
            held = _TextProperty.FromString(content)
            if len(held.value.string or held.value.blob) > properties.MAX_UNINDEXED_BYTES:
                longest = properties.MAX_UNINDEXED_BYTES if held.value.excluded else properties.MAX_INDEXED_BYTES
                return properties.too_long(held.name, longest)
    return too_big(key)


def _leading_fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Tags and contents, up to the first field that does not have a one-byte tag and a length."""
    at = 0
    while at < len(message) and message[at] & 0x87 == 2:
        tag, length = message[at], 0
        for shift, byte in enumerate(message[at + 1 : at + 6]):
            length |= (byte & 0x7F) << 7 * shift
            at += 1
            if byte < 0x80:
                break
        yield tag, message[at + 1 : at + 1 + length]
        at += 1 + length
