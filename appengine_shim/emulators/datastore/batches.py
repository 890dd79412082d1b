"""The quick way through a commit of many mutations that have one operation, no options and different keys.

It stores what `mutations` would, which takes every other commit.
"""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from ..grpc_server import Refusal
from . import batch_entities, batch_keys, messages, mutations, stencils
from .batch_entities import Properties
from .batch_writer import BatchWriter
from .history import Row
from .keys import Database, Kind
from .store import Store

FEWEST_MUTATIONS = 12  # Fewer are quicker one at a time.
_MOST_MUTATIONS = 5000  # This way needs more memory for each.
_MOST_BYTES = 2 * 1024 * 1024
_MOST_ENTRY_BYTES = 80 * 1024 * 1024
_LEAST_INDEXED_VALUE_BYTES, _ENTRY_OVERHEAD = 4, 150


@dataclasses.dataclass(slots=True)
class Batch:
    """The lists are in step. Deletes have no entities."""

    operation: str
    kinds: list[Kind]
    paths: list[bytes]  # Empty until an incomplete key has its id.
    keys: list[bytes]
    given_keys: list[bytes]
    entities: list[bytes]
    properties: Properties
    positions: dict[Kind, Sequence[int]]

    def addressed(self) -> Iterator[mutations.Mutation]:
        """The mutations, without their entities."""
        for kind, path, key in zip(self.kinds, self.paths, self.keys, strict=True):
            yield mutations.Mutation(self.operation, kind, path, key, None, None)


def parse(serialized: Sequence[bytes], database: Database) -> Batch | None:
    """None if the commit is not such a batch, or has a key that must be refused."""
    if not FEWEST_MUTATIONS <= len(serialized) <= _MOST_MUTATIONS:
        return None
    serialized = serialized[:]
    size = sum(map(len, serialized))
    try:
        if size > _MOST_BYTES or not (unwrapped := _operation_and_contents(serialized)):
            return None
        operation, contents = unwrapped
        if operation == "delete":
            entities, given_keys, properties = [], contents, Properties([b""] * len(contents), len(contents))
        elif parts := batch_entities.keys_and_properties(contents):
            entities, (given_keys, properties) = contents, parts
        else:
            return None
        kinds, paths, whole_keys = batch_keys.locate(given_keys, database)
    except (DecodeError, Refusal):
        return None
    if (operation in ("update", "delete") and not all(paths)) or not _entries_fit(size, paths):
        return None
    positions = _positions(kinds)
    for of_kind in positions.values():
        complete = list(filter(None, _at(of_kind, paths)))
        if len(set(complete)) < len(complete):
            return None
    return Batch(operation, kinds, paths, whole_keys, given_keys, entities, properties, positions)


def apply(store: Store, batch: Batch, transactional: bool) -> Any:
    """Writes all of the batch or none, and returns the CommitResponse."""
    with store.writing():
        writer, old = BatchWriter(store), _stored_rows(store, batch)
        _check_existence(batch, old)
        allocated = _complete_keys(store, batch)
        if batch.operation == "delete":
            _delete(writer, batch, old)
            results = [writer.mutation_result(None)] * len(old)
        else:
            created = _put(writer, batch, old)
            result_by_time = {time: writer.mutation_result(time) for time in set(created)}
            results = [result_by_time[time] for time in created]
        writer.flush()
    for position in allocated:
        results[position] = mutations.key_result(batch.keys[position]) + results[position]
    return mutations.response(writer, results, transactional)


def _operation_and_contents(serialized: Sequence[bytes]) -> tuple[str, list[bytes]] | None:
    """The entities or keys of mutations that have one operation and no options."""
    first = messages.RawMutation.FromString(serialized[0])
    operation = first.WhichOneof("choice")
    if not operation or mutations.has_options(serialized[0], getattr(first, operation)):
        return None
    contents = stencils.contents(serialized, first.DESCRIPTOR.fields_by_name[operation].number, longest=_MOST_BYTES)
    return (operation, contents) if contents else None


def _positions(kinds: list[Kind]) -> dict[Kind, Sequence[int]]:
    if kinds.count(kinds[0]) == len(kinds):
        return {kinds[0]: range(len(kinds))}
    positions = collections.defaultdict(list)
    for position, kind in enumerate(kinds):
        positions[kind].append(position)
    return dict(positions)


def _at(positions: Sequence[int], values: list[Any]) -> list[Any]:
    return values if len(positions) == len(values) else [values[position] for position in positions]


def _stored_rows(store: Store, batch: Batch) -> list[Any]:
    """A Row or None for each mutation."""
    found = {
        kind: store.rows_of(kind, _at(positions, batch.paths), among=len(batch.paths))
        for kind, positions in batch.positions.items()
    }
    if len(found) == 1:
        return list(map(found[batch.kinds[0]].get, batch.paths))
    return [found[kind].get(path) for kind, path in zip(batch.kinds, batch.paths, strict=True)]


def _check_existence(batch: Batch, old: list[Row | None]) -> None:
    if batch.operation in ("insert", "update"):
        for key, row in zip(batch.keys, old, strict=True):
            mutations.check_existence(batch.operation, key, exists=row is not None)


def _complete_keys(store: Store, batch: Batch) -> list[int]:
    """Gives each entity its whole key. Returns the positions of those that needed an id."""
    incomplete = [position for position, path in enumerate(batch.paths) if not path]
    taken = {b"", *batch.paths} if incomplete else ()
    for position in incomplete:
        kind, key = batch.kinds[position], batch.keys[position]
        while batch.paths[position] in taken:
            batch.paths[position], batch.keys[position] = mutations.complete(store, kind, key)
    if batch.entities and batch.keys != batch.given_keys:
        for position, (key, given) in enumerate(zip(batch.keys, batch.given_keys, strict=True)):
            if key != given:
                entity = messages.RawEntity(key=key, properties=batch.properties.by_entity[position])
                batch.entities[position] = entity.SerializeToString()
    return incomplete


def _entries_fit(size: int, paths: list[bytes]) -> bool:
    """Whether there is memory for all the index entries that `size` bytes of entities could have."""
    return size // _LEAST_INDEXED_VALUE_BYTES * (max(map(len, paths)) + _ENTRY_OVERHEAD) <= _MOST_ENTRY_BYTES


def _are_worth_batching(existing: list[int], batch: Batch, old: list[Any]) -> bool:
    if len(existing) < FEWEST_MUTATIONS:
        return False
    results = [old[position][3] for position in existing]  # A long one was left in the file.
    return all(results) and _entries_fit(sum(map(len, results)), batch.paths)


def _put(writer: BatchWriter, batch: Batch, old: list[Any]) -> list[bytes]:
    """Returns each entity's creation time."""
    created, skipped = [writer.time] * len(old), []
    for kind, positions in batch.positions.items():
        new = [position for position in positions if not old[position]]
        existing = [position for position in positions if old[position]]
        if len(new) >= FEWEST_MUTATIONS:
            lists = (_at(new, each) for each in (batch.paths, batch.keys, batch.entities))
            new = [new[number] for number in writer.insert_many(kind, batch.properties.at(new), *lists)]
        if _are_worth_batching(existing, batch, old):
            lists = (_at(existing, each) for each in (batch.paths, old, batch.entities))
            left, times = writer.replace_many(kind, batch.properties.at(existing), *lists)
            for position, time in zip(existing, times, strict=True):
                created[position] = time
            existing = [existing[number] for number in left]
        skipped += new + existing
    for at in sorted(skipped):
        created[at] = writer.put(batch.kinds[at], batch.paths[at], batch.keys[at], batch.entities[at], old[at])
    return created


def _delete(writer: BatchWriter, batch: Batch, old: list[Any]) -> None:
    for kind, positions in batch.positions.items():
        existing = [position for position in positions if old[position]]
        if _are_worth_batching(existing, batch, old):
            left = writer.delete_many(kind, _at(existing, batch.paths), _at(existing, old))
            existing = [existing[number] for number in left]
        for position in existing:
            writer.delete(kind, batch.paths[position], old[position])
