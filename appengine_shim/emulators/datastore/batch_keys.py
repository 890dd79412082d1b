"""Locates the keys of a batch. Those that are not plainly valid are left to `keys`, one at a time."""

from . import keys, messages, ordering, stencils

_PATH, _ID, _NAME = 2, 2, 3  # Field numbers.


def locate(serialized: list[bytes], database: keys.Database) -> tuple[list[keys.Kind], list[bytes], list[bytes]]:
    """`keys.locate` of each key, for writing: the kinds, the paths, and the keys with their partitions filled in."""
    kind, path, first = keys.locate(serialized[0], database, writing=True)
    if path and first == serialized[0] and (paths := _root_paths(kind, serialized)):
        return [kind] * len(paths), paths, serialized
    kinds, paths, whole = map(list, zip(*[keys.locate(key, database, True) for key in serialized], strict=True))
    return kinds, paths, whole


def _root_paths(kind: keys.Kind, serialized: list[bytes]) -> list[bytes] | None:
    """The paths of keys that have no parent and differ only in their ids, or only in their names."""
    has_id = bool(messages.RawKey.FromString(serialized[0]).path[0].id)
    held = stencils.contents(serialized, _PATH, _ID if has_id else _NAME, longest=keys.MAX_NAME_BYTES)
    if held is None:
        return None
    encoded_kind = ordering.text(kind.name.encode())
    if has_id:
        ids = stencils.integers(held)
        return ordering.integers(ids, encoded_kind + ordering.ID, ordering.END_OF_PATH) if ids and all(ids) else None
    if all(held) and stencils.are_utf8(held) and not _any_is_reserved(held):
        return ordering.texts(held, encoded_kind + ordering.NAME, ordering.END_OF_PATH)
    return None


def _any_is_reserved(names: list[bytes]) -> bool:
    return b"__" in b"".join(names) and any(keys.is_reserved(name.decode()) for name in names)
