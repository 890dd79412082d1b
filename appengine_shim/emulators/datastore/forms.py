"""Decodes many messages of one form in a few calls to protobuf, instead of several calls for each.

Protobuf merges the occurrences of a singular message, and so joins their repeated fields. Read through such a view, a
list of messages becomes a list for each field.
"""

import functools
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError

from . import messages

Fields = dict[str, tuple[int, Any]]


class Form:
    """Messages that have no fields but these, and none twice. Each is (number, a type or more fields)."""

    def __init__(self, name: str, /, **fields: tuple[int, Any]) -> None:
        self._name = name
        self._fields = fields

    def read(self, serialized: Iterable[bytes]) -> Any:
        """A list for each field, or None if some message has another form. Strings are checked, and stay bytes.

        No message adds two values to a list, so one that is as long as `serialized` is in step with it.
        """
        separate, merged = self._views
        framed = messages.framed(serialized)
        try:
            each = separate.FromString(framed)
            each.DiscardUnknownFields()
            return merged.FromString(framed).items if each.SerializeToString() == framed else None
        except DecodeError:
            return None

    @functools.cached_property
    def _views(self) -> tuple[Any, Any]:
        name = self._name
        return (
            messages.view(f"Separate{name}", items=(1, [_view(f"One{name}", self._fields, merged=False)])),
            messages.view(f"Merged{name}", items=(1, _view(f"Every{name}", self._fields, merged=True))),
        )


def _view(name: str, fields: Fields, merged: bool) -> Any:
    typed: Fields = {}
    for field, (number, held) in fields.items():
        if isinstance(held, dict):
            typed[field] = number, _view(f"{name}_{field}", held, merged)
        elif merged:
            typed[field] = number, [bytes if held is str else held]
        else:
            typed[field] = number, held
    return messages.view(name, keep_defaults=not merged, **typed)


def is_uniform(field: Any, count: int) -> bool:
    """Whether each of `count` messages gave the list the same value."""
    return len(field) == count and field[:].count(field[0]) == count
