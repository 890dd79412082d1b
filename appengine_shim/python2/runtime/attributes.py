"""Attributes that Python 3 changed or dropped. Compiled code reads these names, and no others, through `attribute`."""

import collections.abc
import datetime
import functools
import re
import types
from collections.abc import Callable
from typing import Any

from appengine_shim.python2.dialect import is_python2, to_legacy
from appengine_shim.python2.runtime import dropped, formatting, ordering, patterns, string_methods
from appengine_shim.python2.runtime.reprs import legacy_repr
from appengine_shim.python2.runtime.text import either_text

__python2__ = True

_Function = Callable[..., Any]


def _strftime(moment: Any, /, format: str) -> str:
    kind = datetime.date if isinstance(moment, datetime.date) else datetime.time
    native = functools.partial(kind.strftime, moment)
    return native(format) if format.isascii() else formatting.strftime(native, format)


def _listed(native: _Function) -> _Function:
    return lambda mapping, /: list(native(mapping))


def _as_native(show: _Function, kind: type) -> _Function:
    return lambda value, /: show(kind(value))


# For each name, what replaces the built-in method of that name on each type.
_CHANGED: dict[str, dict[type, _Function]] = {
    **{
        name: {str: getattr(string_methods, name)}
        for name in ("encode", "translate", "splitlines", "rsplit", "strip", "lstrip", "rstrip", "upper")
    },
    **{
        name: {kind: _listed(getattr(kind, name)) for kind in (collections.OrderedDict, dict)}
        for name in ("keys", "values", "items")
    },
    "decode": {bytes: string_methods.decode, bytearray: string_methods.decode},
    "format": {str: formatting.format_str},
    "split": {str: string_methods.split, re.Pattern: patterns.split},
    **{name: {re.Pattern: getattr(patterns, name)} for name in ("findall", "finditer", "sub", "subn")},
    "sort": {list: ordering.sort},
    "strftime": {datetime.date: _strftime, datetime.time: _strftime},
    "__repr__": {kind: _as_native(legacy_repr, kind) for kind in (list, tuple, dict)},
    "__str__": {BaseException: lambda error, /: either_text(Exception(*error.args))},
}
# By id, since a metaclass may make its classes unhashable.
_BY_EXACT_TYPE = {(id(kind), name): function for name, kinds in _CHANGED.items() for kind, function in kinds.items()}
STRING_METHODS = {name: kinds[str] for name, kinds in _CHANGED.items() if str in kinds}
STRING_METHODS["decode"] = string_methods.decode
_BOUND = types.BuiltinMethodType, types.MethodWrapperType
_UNBOUND = types.MethodDescriptorType, types.WrapperDescriptorType
_VIEWS: Any = collections.abc.MappingView, collections.abc.Iterator

ADAPTED = frozenset({*_CHANGED, *dropped.NAMES})


def attribute(owner: Any, name: str) -> Any:
    """`owner.name`, for a name in `ADAPTED`."""
    function = STRING_METHODS.get(name) if type(owner) is str else _BY_EXACT_TYPE.get((id(type(owner)), name))
    if function is not None:
        return types.MethodType(function, owner)
    if isinstance(owner, types.ModuleType):
        return getattr(owner, name)
    if name in dropped.NAMES and hasattr(type(owner), "__getattr__") and not dropped.is_defined(owner, name):
        # A catch-all `__getattr__` never saw the names that the class inherited.
        value = dropped.supply(owner, name)
        if value is not dropped.ABSENT:
            return value
    value = getattr(owner, name, dropped.ABSENT)
    if value is dropped.ABSENT:
        value = dropped.supply(owner, name)
        return getattr(owner, name) if value is dropped.ABSENT else value
    if name not in _CHANGED or not callable(value):
        return value
    if isinstance(value, _BOUND + _UNBOUND):
        return _replacement(value, name)
    if name in ("keys", "values", "items") and isinstance(value, types.MethodType | types.FunctionType):
        return value if is_python2(value) else _listing(value)
    return value


def _replacement(native: Any, name: str) -> Any:
    is_bound = isinstance(native, _BOUND)
    if is_bound and isinstance(native.__self__, bytes) and str in _CHANGED[name]:
        return types.MethodType(_CHANGED[name][str], to_legacy(native.__self__))
    for kind, function in _CHANGED.get(native.__name__, {}).items():
        if not is_bound:
            if native is getattr(kind, native.__name__):
                return function
        # Without its second argument, `__get__` crashes some releases of Python 3.11.
        elif isinstance(owner := native.__self__, kind) and native == vars(kind)[native.__name__].__get__(owner, kind):
            return types.MethodType(function, owner)
    return _listing(native) if name in ("keys", "values", "items") else native


def _listing(method: _Function) -> _Function:
    def listed(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        return list(result) if isinstance(result, _VIEWS) else result

    return listed


def legacy_getattr(owner: Any, name: str, default: Any = dropped.ABSENT, /) -> Any:
    """Python 2's `getattr`."""
    if name not in _UNUSUAL:
        return getattr(owner, name) if default is dropped.ABSENT else getattr(owner, name, default)
    try:
        if name == "__iter__" and isinstance(owner, str) and type(owner).__iter__ is str.__iter__:
            raise AttributeError("'str' object has no attribute '__iter__'")
        return attribute(owner, name)
    except AttributeError:
        if default is dropped.ABSENT:
            raise
        return default


def legacy_hasattr(owner: Any, name: str, /) -> bool:
    """Python 2's `hasattr`, which takes any error for a no."""
    if not isinstance(name, str):
        raise TypeError("hasattr(): attribute name must be string")
    try:
        return legacy_getattr(owner, name, _NO) is not _NO
    except Exception:
        return False


_UNUSUAL = ADAPTED | {"__iter__"}
_NO = object()
