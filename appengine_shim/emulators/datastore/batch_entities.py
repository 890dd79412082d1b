"""Takes many serialized entities apart in one call to protobuf, instead of several calls for each.

Protobuf merges the occurrences of a singular message, and so joins their repeated fields. Each entity is followed by
one whose fields are empty, which marks where its own end.
"""

import functools
import itertools
import operator
from collections.abc import Sequence

from . import messages
from .statements import interleaved

_MergedEntity = messages.view("MergedEntity", key=(1, [bytes]), properties=(3, [bytes]))
_MergedResult = messages.view("MergedResult", entity=(1, _MergedEntity), create_time=(6, [bytes]))
_END = _MergedEntity(key=[b""], properties=[b""]).SerializeToString()


class Properties:
    """The properties of `count` entities, each a serialized map entry."""

    def __init__(self, entries: list[bytes], count: int) -> None:
        """An empty entry follows each entity's, and no other is empty."""
        self.count = count
        self._entries = entries
        step, rest = divmod(len(entries), count)
        is_even = not rest and not any(entries[step - 1 :: step])
        # Every entity's first entry, then every entity's second. None unless all have equally many.
        self.columns = [entries[start::step] for start in range(step - 1)] if is_even else None

    @functools.cached_property
    def by_entity(self) -> list[list[bytes]]:
        ends = itertools.compress(itertools.count(), map(operator.not_, self._entries))
        return [self._entries[before + 1 : end] for before, end in itertools.pairwise([-1, *ends])]

    def at(self, positions: Sequence[int]) -> "Properties":
        if len(positions) == self.count:
            return self
        entries = []
        for position in positions:
            entries += self.by_entity[position]
            entries.append(b"")
        return Properties(entries, len(positions))


def keys_and_properties(entities: list[bytes]) -> tuple[list[bytes], Properties] | None:
    """None unless each has one key and no empty entry."""
    count = len(entities)
    merged = _MergedResult.FromString(messages.framed(interleaved(entities, [_END] * count))).entity
    keys, entries = merged.key[::2], merged.properties[:]
    if len(merged.key) != 2 * count or not all(keys) or entries.count(b"") != count:
        return None
    return keys, Properties(entries, count)


def stored_times_and_properties(results: list[bytes]) -> tuple[list[bytes], Properties]:
    """The creation times and properties of EntityResults from the file."""
    merged = _MergedResult.FromString(messages.first_field(_END).join([*results, b""]))
    return merged.create_time[:], Properties(merged.entity.properties[:], len(results))
