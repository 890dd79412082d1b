"""Locates the keys of a batch. Those that are not plainly valid are left to `keys`, one at a time."""

from . import keys, ordering
from .forms import Form, is_uniform

_ROOT_KEY = Form("RootKey", partition=(1, bytes), element=(2, {"kind": (1, str), "id": (2, int), "name": (3, str)}))


def locate(serialized: list[bytes], database: keys.Database) -> tuple[list[keys.Kind], list[bytes], list[bytes]]:
    """`keys.locate` of each key, for writing: the kinds, the paths, and the keys with their partitions filled in."""
    kind, _, first = keys.locate(serialized[0], database, writing=True)
    if first == serialized[0] and (paths := _root_paths(serialized)):
        return [kind] * len(paths), paths, serialized
    kinds, paths, whole = map(list, zip(*[keys.locate(key, database, True) for key in serialized], strict=True))
    return kinds, paths, whole


def _root_paths(serialized: list[bytes]) -> list[bytes] | None:
    """The paths of keys that have no parent and differ only in their ids, or only in their names."""
    count = len(serialized)
    found = _ROOT_KEY.read(serialized) if max(map(len, serialized)) <= keys.MAX_NAME_BYTES else None
    if found is None or not (is_uniform(found.partition, count) and is_uniform(found.element.kind, count)):
        return None
    kind, ids, names = ordering.text(found.element.kind[0]), found.element.id[:], found.element.name[:]
    if len(ids) == count and not names and all(ids):
        return ordering.integers(ids, kind + ordering.ID, ordering.END_OF_PATH)
    if len(names) == count and not ids and all(names) and not _any_is_reserved(names):
        return ordering.texts(names, kind + ordering.NAME, ordering.END_OF_PATH)
    return None


def _any_is_reserved(names: list[bytes]) -> bool:
    return b"__" in b"".join(names) and any(keys.is_reserved(name.decode()) for name in names)
