"""Refuses what is far too big without decoding it, which could take a hundred times its size in memory."""

import itertools
from typing import Any

from ..grpc_server import Refusal, invalid
from . import keys, messages, properties, wire

MAX_ENTITY_BYTES = 1_048_572
# Rounding timestamps takes a few bytes off an entity, so one that is a little over the limit may yet fit.
LONGEST_DECODED = MAX_ENTITY_BYTES * 3 // 2
LONGEST_MUTATION_DECODED = 2 * MAX_ENTITY_BYTES  # With its mask and transforms.
_MOST_SEARCHED = 1000
_PROPERTIES_FIELD = 3
_MOST_BYTES_BESIDE_LIST = 3 * 1024 * 1024
_LEAST_LISTED_BYTES = 7  # A key of one short kind, with its tag and length.
_MOST_OTHER_FIELDS = 1000
_Text = messages.view("Text", string=(17, bytes), blob=(18, bytes), excluded=(19, bool))
_TextProperty = messages.view("TextProperty", name=(1, str), value=(2, _Text))


def check_request(request: bytes, request_class: Any) -> None:
    """Only a list of keys or mutations can make a valid request long, and its items cannot be tiny."""
    if len(request) <= _MOST_BYTES_BESIDE_LIST:
        return
    declared = request_class.DESCRIPTOR.fields_by_name
    listed = {declared[name].number for name in ("keys", "mutations") if name in declared}
    bytes_beside = 0
    for count, (number, start, end) in enumerate(wire.fields(request)):
        if count > end // _LEAST_LISTED_BYTES + _MOST_OTHER_FIELDS:
            raise invalid("The request is malformed: it has too many empty or tiny fields.")
        if number not in listed and (bytes_beside := bytes_beside + end - start) > _MOST_BYTES_BESIDE_LIST:
            raise invalid(f"Apart from its keys and mutations, a request may have {_MOST_BYTES_BESIDE_LIST} bytes.")


def too_big(key: bytes) -> Refusal:
    return invalid(f"entity is too big: {keys.describe(key)} is over {MAX_ENTITY_BYTES} bytes")


def refusal(entity: bytes, key: bytes) -> Refusal:
    """Names the property, if one long string or blob is to blame."""
    for number, start, end in itertools.islice(wire.fields(entity), _MOST_SEARCHED):
        if number == _PROPERTIES_FIELD and end - start > properties.MAX_UNINDEXED_BYTES:
            held = _TextProperty.FromString(entity[start:end])
            if len(held.value.string or held.value.blob) > properties.MAX_UNINDEXED_BYTES:
                longest = properties.MAX_UNINDEXED_BYTES if held.value.excluded else properties.MAX_INDEXED_BYTES
                return properties.too_long(held.name, longest)
    return too_big(key)
