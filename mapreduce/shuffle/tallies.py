"""Pairs that share one value, as a counting mapper's do, kept as a count for each key."""

import itertools
import operator
import sys
from collections.abc import Iterator
from typing import Any

from mapreduce.shuffle import values

FROM_ONE = range(1, sys.maxsize)
_LARGEST_VALUE_BYTES = 1000  # Every block has a copy.


def suits(value: Any) -> bool:
    return type(value) in values.IMMUTABLE and sys.getsizeof(value) <= _LARGEST_VALUE_BYTES


def is_one_value(lists: list[list[Any]]) -> bool:
    first = lists[0][0]
    return all(map(operator.is_, itertools.chain.from_iterable(lists), itertools.repeat(first))) and suits(first)


class Tally:
    def __init__(self) -> None:
        self.value: Any = None  # As it is stored.
        # By the keys as they were yielded. A step of an iterator takes one lookup, where `+= 1` takes two.
        self.counters: dict[Any, Iterator[int]] = {}
        self.canonical_keys: list[bytes] = []  # In the same order.
        self.size = 0

    def take(self) -> dict[bytes, int]:
        """Empties it, and returns the counts by canonical key."""
        keys, counts = self.canonical_keys, list(map(next, self.counters.values()))
        self.counters.clear()
        self.canonical_keys, self.size = [], 0
        taken = dict(zip(keys, counts, strict=True))
        if len(taken) < len(keys):  # To Python 2, 1 and "1" are one key.
            taken = dict.fromkeys(keys, 0)
            for key, count in zip(keys, counts, strict=True):
                taken[key] += count
        return taken
