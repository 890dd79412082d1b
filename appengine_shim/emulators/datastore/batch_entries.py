"""Sorts the serialized properties of many entities into groups that probably have one name and type.

A group is only a guess, so nothing here decodes or checks. Clients mostly send the same properties in the same order
for each entity, which makes the guess cheap.
"""

import collections
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .batch_entities import Properties

_LONGEST_SEARCHED = 40  # Searching a list for each of its entries takes time by the square of its length.


class Group(NamedTuple):
    owners: Sequence[int]  # For each entry, the position of its entity in the batch.
    entries: Sequence[bytes]


def of_all(properties: Properties) -> list[Group]:
    if properties.columns is None:
        return [_flattened(properties.by_entity)]
    return [Group(range(properties.count), entries) for entries in properties.columns]


def of_changes(before: Properties, after: Properties) -> tuple[list[Group], list[Group]]:
    """The entries that each entity lost, and those that it gained."""
    if not (before.columns and after.columns and len(before.columns) == len(after.columns) <= _LONGEST_SEARCHED):
        had, has = list(map(set, before.by_entity)), list(map(set, after.by_entity))
        return [_flattened(map(operator.sub, had, has))], [_flattened(map(operator.sub, has, had))]
    lost, gained = [], []
    for old, new in zip(before.columns, after.columns, strict=True):
        if old != new:
            lost.append(_absent_from(after.columns, old))
            gained.append(_absent_from(before.columns, new))
    return lost, gained


def by_name_and_type(groups: Iterable[Group]) -> list[Group]:
    """A better guess, from where the name and the value's first field usually lie."""
    alike: dict[tuple[bytes, int], list[Any]] = collections.defaultdict(list)
    for group in groups:
        for owner, entry in zip(*group, strict=True):
            try:
                end_of_name = entry[1] + 2
                is_long = entry[end_of_name + 1] > 0x7F
                pairs = alike[entry[:end_of_name], entry[end_of_name + 2 + is_long]]
            except IndexError:
                pairs = alike[b"", 0]
            pairs.append(owner)
            pairs.append(entry)
    return [Group(pairs[::2], pairs[1::2]) for pairs in alike.values()]


def looks_alike(group: Group) -> bool:
    """Judged by a few of its entries."""
    sample = group.entries[:: len(group.entries) // 3 + 1]
    return len(by_name_and_type([Group(range(len(sample)), sample)])) == 1


def _flattened(entities: Iterable[Iterable[bytes]]) -> Group:
    owners, entries = [], []
    for owner, held in enumerate(entities):
        for entry in held:
            owners.append(owner)
            entries.append(entry)
    return Group(owners, entries)


def _absent_from(columns: list[list[bytes]], entries: Sequence[bytes]) -> Group:
    """Of one entry for each entity, those that it does not have."""
    present = list(map(operator.contains, zip(*columns, strict=True), entries))
    if not any(present):
        return Group(range(len(entries)), entries)
    absent = list(map(operator.not_, present))
    return Group(list(itertools.compress(itertools.count(), absent)), list(itertools.compress(entries, absent)))
