"""Merges runs a block at a time, so that the work for each key is one dict operation and its share of a sort."""

import bisect
from collections.abc import Sequence
from typing import Any

from mapreduce.shuffle.cursors import Cursor


def take_whole_groups(cursors: Sequence[Cursor]) -> tuple[list[bytes], list[list[Any]]]:
    """The next keys whose values are all in memory, each with its values in the order of the runs.

    No keys if the runs are finished, or if the next key's values go on in blocks that are not loaded.
    """
    loaded = [cursor for cursor in cursors if cursor.load()]
    edges = [(cursor.keys[-1], not cursor.goes_on) for cursor in loaded if cursor.has_more_blocks]
    bound, is_whole = min(edges, default=(None, True))
    find = bisect.bisect_right if is_whole else bisect.bisect_left
    groups: dict[bytes, list[Any]] = {}
    group_for = groups.setdefault
    for cursor in loaded:
        stop = len(cursor.keys) if bound is None else find(cursor.keys, bound, cursor.at)
        if stop > cursor.at:
            for key, values in zip(*cursor.take(stop), strict=True):
                group = group_for(key, values)
                if group is not values:
                    group += values
    keys = sorted(groups)
    return keys, list(map(groups.__getitem__, keys))


def foremost(cursors: Sequence[Cursor]) -> Cursor | None:
    """The first of those that stand at the smallest key."""
    return min((cursor for cursor in cursors if cursor.load()), key=lambda cursor: cursor.keys[cursor.at], default=None)
