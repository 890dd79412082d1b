"""`csv`, whose writer shows each value as Python 2 did."""

import csv
from collections.abc import Iterable
from typing import Any

from appengine_shim.python2.runtime.classes import unbound
from appengine_shim.python2.runtime.text import make_str
from appengine_shim.python2.stdlib import cstringio

BASE = csv
__all__ = ["DictWriter", "writer"]

_SAME = frozenset({str, int, float, bool, type(None)})
_MARKS = "delimiter", "quotechar", "escapechar", "lineterminator"


class _Writer:
    def __init__(self, native: Any) -> None:
        self._write, self.dialect = native.writerow, native.dialect

    def writerow(self, row: Iterable[Any]) -> Any:
        for value in row if type(row) is list or type(row) is tuple else [row]:
            if type(value) not in _SAME:
                return self._write([*map(_field, row)])
        return self._write(row)

    def writerows(self, rows: Iterable[Iterable[Any]]) -> None:
        for row in rows:
            self.writerow(row)


class _MemoryWriter(_Writer):
    """Writes an ASCII row straight to a `cStringIO`'s text, since its `write` would find nothing to convert."""

    def __init__(self, native: Any, file: cstringio.StringIO) -> None:
        super().__init__(native)
        self._write_ascii = csv.writer(file._text, native.dialect).writerow

    def writerow(self, row: Iterable[Any]) -> Any:
        if type(row) is list or type(row) is tuple:
            for value in row:
                if not (value.isascii() if type(value) is str else type(value) in _SAME):
                    break
            else:
                self._write_ascii(row)
                return None
        return super().writerow(row)


def _field(value: Any) -> Any:
    is_number = type(value) in _SAME or (hasattr(value, "__float__") and not isinstance(value, str))
    return value if is_number else make_str(value)


@unbound
def writer(csvfile: Any, /, *dialect: Any, **options: Any) -> _Writer:
    native = csv.writer(csvfile, *dialect, **options)
    marks = "".join(getattr(native.dialect, name) or "" for name in _MARKS)
    return (
        _MemoryWriter(native, csvfile) if type(csvfile) is cstringio.StringIO and marks.isascii() else _Writer(native)
    )


class DictWriter(csv.DictWriter):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.writer = _Writer(self.writer)  # type: ignore[assignment]

    def _dict_to_list(self, rowdict: Any) -> list[Any]:
        if self.extrasaction == "raise" and (extra := [key for key in rowdict if key not in self.fieldnames]):
            raise ValueError("dict contains fields not in fieldnames: " + ", ".join(map(repr, extra)))
        return [rowdict.get(key, self.restval) for key in self.fieldnames]
