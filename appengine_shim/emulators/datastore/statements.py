"""Statements that take many rows at once, since running one costs SQLite more than a row does."""

from collections.abc import Mapping, Sequence
from typing import Any

import apsw

_ROWS_PER_STATEMENT = (100, 20)  # Few sizes, so that each statement is compiled once.


class ManyRows:
    """A write whose `statement` has `{}` for copies of `row`. The rows share the first parameter."""

    def __init__(self, statement: str, *, row: str) -> None:
        self._one = statement.format(row)
        self._width = row.count("?") - row.count("?1")
        self._many = {count * self._width: statement.format(",".join([row] * count)) for count in _ROWS_PER_STATEMENT}
        self._least = min(self._many)

    def run(self, connection: apsw.Connection, groups: Mapping[int, list[Any]]) -> None:
        """Each shared value has a list that holds one row after another."""
        width, singles = self._width, []
        for shared, values in groups.items():
            start = 0
            if len(values) >= self._least:
                for size, statement in self._many.items():
                    while start + size <= len(values):
                        connection.execute(statement, [shared, *values[start : start + size]])
                        start += size
            while start < len(values):
                singles.append([shared, *values[start : start + width]])
                start += width
        if singles:
            connection.executemany(self._one, singles)


def interleaved(*columns: Sequence[Any]) -> list[Any]:
    """The rows of these columns, one after another."""
    values: list[Any] = [None] * (len(columns) * len(columns[0]))
    for position, column in enumerate(columns):
        values[position :: len(columns)] = column
    return values
