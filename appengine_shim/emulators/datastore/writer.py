"""Writes one commit's entities, touching only the index entries of properties that changed."""

from collections.abc import Collection, Set

from ..grpc_server import Refusal
from . import indexes, messages, oversized, properties
from .catalog import StoredKind
from .history import Row
from .keys import Kind
from .pending import PendingRows
from .store import Store

# An indexed value takes at least four bytes, so a smaller entity cannot pass the limit on built-in entries.
LEAST_BYTES_OVER_ENTRY_LIMIT = 4 * indexes.MAX_ENTRIES
MOST_PENDING_BYTES = 8 * 1024 * 1024
_ROW_OVERHEAD = 150
_NOTHING: Set[bytes] = frozenset()


class Writer:
    """Each entity may be written once, and `flush` must follow the last."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.version = store.history.next_version()
        self.time = messages.timestamp(self.version).SerializeToString()
        self.index_updates = 0
        self._stamp = b"\x20" + messages.varint(self.version)
        self._update_time = messages.varint(len(self.time)) + self.time
        self._pending = PendingRows()
        self._pending_bytes = 0  # Roughly.

    def put(self, kind: Kind, path: bytes, key: bytes, entity: bytes, old: Row | None) -> bytes:
        """Stores a serialized Entity under `key`, and returns its creation time."""
        if len(entity) > oversized.LONGEST_DECODED:
            raise oversized.refusal(entity, key)
        store, database = self._store, kind.database
        old = old and store.whole(old)
        self._make_room(len(entity) + (len(old[3]) if old else 0))
        stored = store.kind(kind)
        parsed = messages.RawEntity.FromString(entity)
        after = set(parsed.properties[:])
        if old:
            row_id, previous = old[0], messages.RawResult.FromString(old[3])
            before, created = set(previous.entity.properties[:]), previous.create_time
        else:
            row_id = store.last_row_id = store.last_row_id + 1
            before, created = set(), self.time

        gained: list[properties.Indexed] = []
        repeated: list[properties.Indexed] = []
        is_normal = parsed.key == key
        for entry in after - before:
            normal, values = properties.examine(entry, database)
            is_normal &= normal == entry
            gained += values
            if len(values) > 1:
                repeated += values
        if not is_normal:
            entries = [properties.examine(entry, database)[0] for entry in parsed.properties]
            return self.put(kind, path, key, messages.RawEntity(key=key, properties=entries).SerializeToString(), old)
        if len(entity) > oversized.MAX_ENTITY_BYTES:
            raise oversized.too_big(key)
        lost: list[properties.Indexed] = []
        if old:
            for entry in before - after:
                lost += properties.examine(entry, database)[1]
        elif scatter := indexes.scatter_value(path, store.scatter_rate):
            gained.append((indexes.SCATTER, scatter))
        if repeated:  # A changed array mostly holds what it held.
            lost, gained = list({*lost}.difference(gained)), list({*gained}.difference(lost))

        names = dict(gained + lost).keys()
        in_composite = stored.composites and (not old or indexes.any_is_on(stored.composites, names))
        # "a.b" may come both from a property of that name and from an embedded entity, so it cannot be judged alone.
        if in_composite or "." in "".join(names):
            self._index_whole(kind, stored, path, row_id, before if old else None, after)
        else:
            # An index that was declared after its kind had entities is built only when a query needs it.
            declared = store.declared.get(kind.name, [])
            if len(entity) >= LEAST_BYTES_OVER_ENTRY_LIMIT or (declared and indexes.any_is_on(declared, names)):
                indexes.check_limits(store.values(kind, path, after), path, declared)
            self._index_values(stored, path, row_id, lost, gained)
            if repeated:
                for name in names & dict(repeated):
                    store.catalog.mark_repeated(stored, name)

        result = messages.first_field(entity) + self._result_tail(created)
        if old:
            self._pending.updated += result, row_id
        else:
            self._pending.inserted[stored.id] += row_id, path, self.version, key, result
        self._pending.overwritten[stored.id].add([path], [old])
        return created

    def delete(self, kind: Kind, path: bytes, old: Row) -> None:
        stored, old = self._store.kind(kind), self._store.whole(old)
        self._make_room(len(old[3]))
        before = set(messages.RawResult.FromString(old[3]).entity.properties[:])
        self._index_whole(kind, stored, path, old[0], before, None)
        self._pending.deleted.append(old[0])
        self._pending.overwritten[stored.id].add([path], [old])

    def mutation_result(self, created: bytes | None) -> bytes:
        """A serialized MutationResult for this commit. A deleted entity has no times."""
        if created is None:
            return self._stamp
        return b"%b\x32%b\x3a%c%b" % (self._stamp, self._update_time, len(created), created)

    def flush(self) -> None:
        self.index_updates += self._pending.write(self._store, self.version)

    def _make_room(self, size: int) -> None:
        if self._pending_bytes > MOST_PENDING_BYTES:
            self.flush()
            self._pending, self._pending_bytes = PendingRows(), 0
        self._pending_bytes += size + _ROW_OVERHEAD

    def _result_tail(self, created: bytes) -> bytes:
        """The fields of an EntityResult that follow the entity."""
        return b"%b\x2a%b\x32%c%b" % (self._stamp, self._update_time, len(created), created)

    def _index_values(
        self,
        stored: StoredKind,
        path: bytes,
        row_id: int,
        lost: Collection[properties.Indexed],
        gained: Collection[properties.Indexed],
    ) -> None:
        known, add = stored.properties, self._store.catalog.property_index
        removed, added = self._pending.removed_entries, self._pending.added_entries
        self._pending_bytes += (len(lost) + len(gained)) * (len(path) + _ROW_OVERHEAD)
        for name, value in lost:
            removed[known[name].id].append(value + path)
        for name, value in gained:
            added[(known.get(name) or add(stored, name)).id] += value + path, row_id

    def _index_whole(
        self,
        kind: Kind,
        stored: StoredKind,
        path: bytes,
        row_id: int,
        before: Set[bytes] | None,
        after: Set[bytes] | None,
    ) -> None:
        """Compares all of the entity's entries, before and after. None is no entity."""
        catalog = self._store.catalog
        old = {} if before is None else self._store.values(kind, path, before)
        new = {} if after is None else self._store.values(kind, path, after)
        if new:
            indexes.check_limits(new, path, self._store.declared.get(kind.name, []))
        was, now = ({(name, value) for name, held in values.items() for value in held} for values in (old, new))
        self._index_values(stored, path, row_id, was - now, now - was)
        for name, held in new.items():
            if len(held) > 1:
                catalog.mark_repeated(stored, name)
        if stored.composites:
            self._index_composites(
                stored, path, row_id, None if before is None else old, None if after is None else new
            )

    def _index_composites(
        self, stored: StoredKind, path: bytes, row_id: int, old: indexes.Values | None, new: indexes.Values | None
    ) -> None:
        for shape, index in list(stored.composites.items()):
            try:
                had = _NOTHING if old is None else shape.entries(old, path)
                has = _NOTHING if new is None else shape.entries(new, path)
            except Refusal:  # An index that only some query asked for must not refuse a write.
                self._store.catalog.drop_index(stored, shape)
                self._pending.forget_index(index.id)
                continue
            self._pending_bytes += sum(map(len, had)) + sum(map(len, has)) + (len(had) + len(has)) * _ROW_OVERHEAD
            self._pending.removed_entries[index.id] += had - has
            for entry in has - had:
                self._pending.added_entries[index.id] += entry, row_id
