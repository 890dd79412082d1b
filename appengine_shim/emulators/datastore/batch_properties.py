"""Checks the properties of many entities a name at a time, and lists their indexed values.

A property that is not plainly valid is left to `properties`, which alone refuses anything.
"""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Sequence, Set
from typing import Any

from google.protobuf.message import DecodeError

from ..grpc_server import Refusal
from . import batch_entries, batch_scalars, keys, properties
from .batch_entries import Group

_FEWEST_TOGETHER = 8  # Fewer are quicker one at a time.


@dataclasses.dataclass(slots=True)
class Column:
    """One property's encoded values, and for each the position in the batch of the entity that has it."""

    owners: Sequence[int]
    values: list[bytes]
    repeated: bool = False  # Some entity has several.

    @staticmethod
    def of(pairs: Collection[tuple[int, bytes]], repeated: bool = False) -> "Column":
        return Column([owner for owner, _ in pairs], [value for _, value in pairs], repeated)

    def pairs(self) -> Iterable[tuple[int, bytes]]:
        return zip(self.owners, self.values, strict=True)

    def for_owners(self, by_position: list[Any]) -> list[Any]:
        if self.owners == range(len(by_position)):
            return by_position
        return [by_position[owner] for owner in self.owners]

    def without(self, owners: Set[int]) -> "Column":
        return Column.of([pair for pair in self.pairs() if pair[0] not in owners], self.repeated)


class Examined:
    """`unusual` are the entities that must be written one at a time. `columns` may hold some of their values."""

    def __init__(
        self, groups: list[Group], database: keys.Database, *, whole: bool, unusual: Set[int] = frozenset()
    ) -> None:
        """`whole` says that the groups hold all of their entities' properties."""
        self.columns: dict[str, Column] = {}
        self.unusual = set(unusual)
        self._database = database
        self._whole = whole
        mixed = [group for group in groups if not (batch_entries.looks_alike(group) and self._add_together(*group))]
        rest = [group for group in batch_entries.by_name_and_type(mixed) if not self._add_together(*group)]
        self._add_singly(pair for group in rest for pair in zip(*group, strict=True))

    def without(self, owners: Set[int]) -> dict[str, Column]:
        """The columns, less these entities' values."""
        kept = {name: column.without(owners) if owners else column for name, column in self.columns.items()}
        return {name: column for name, column in kept.items() if column.owners}

    def by_owner(self, count: int) -> list[dict[str, set[bytes]]]:
        """Each entity's values by name."""
        entities: list[dict[str, set[bytes]]] = [{} for _ in range(count)]
        for name, column in self.columns.items():
            for owner, value in column.pairs():
                entities[owner].setdefault(name, set()).add(value)
        return entities

    def cancel_repeated(self, lost: "Examined") -> None:
        """A changed array mostly holds what it held. Takes those values out of both."""
        for name, column in self.columns.items():
            if column.repeated and name in lost.columns:
                had, has = {*lost.columns[name].pairs()}, {*column.pairs()}
                lost.columns[name], self.columns[name] = Column.of(had - has), Column.of(has - had, repeated=True)

    def _add(self, name: str, column: Column) -> None:
        if held := self.columns.get(name):
            column = Column(
                [*held.owners, *column.owners], held.values + column.values, held.repeated or column.repeated
            )
        self.columns[name] = column

    def _add_together(self, owners: Sequence[int], entries: Sequence[bytes]) -> bool:
        """False, with nothing added, unless all are valid scalars of one name and type."""
        found = batch_scalars.examine(entries, self._database) if len(entries) >= _FEWEST_TOGETHER else None
        if found is None or "." in found[0]:
            return False
        name, values = found
        if values:
            self._add(name, Column(owners, values))
        return True

    def _add_singly(self, owned_entries: Iterable[tuple[int, bytes]]) -> None:
        found: dict[str, dict[tuple[int, bytes], None]] = collections.defaultdict(dict)  # Sets that keep their order.
        for owner, entry in owned_entries:
            if owner in self.unusual:
                continue
            try:
                normal, indexed = properties.examine(entry, self._database)
            except (Refusal, DecodeError):
                self.unusual.add(owner)
                continue
            for name, value in indexed:
                found[name][owner, value] = None
                # "a.b" may come both from a property of that name and from an embedded entity.
                if not self._whole and "." in name:
                    self.unusual.add(owner)
            if normal != entry:
                self.unusual.add(owner)
        for name, pairs in found.items():
            owners, values = zip(*pairs, strict=True)
            self._add(name, Column(owners, list(values), repeated=len(set(owners)) < len(owners)))
