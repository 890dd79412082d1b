"""Calls Python 3 functions that deal in bytes with legacy strings."""

import functools
from collections.abc import Callable
from typing import Any

from appengine_shim.python2.dialect import to_bytes, to_legacy
from appengine_shim.python2.runtime.classes import unbound
from appengine_shim.python2.runtime.text import implicit_bytes, is_str


def legacy(value: Any) -> Any:
    """A result with its `bytes` as legacy strings."""
    if isinstance(value, bytes):
        return to_legacy(value)
    return type(value)(map(legacy, value)) if type(value) in (tuple, list) else value


def on_bytes(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, taking and giving legacy strings."""

    @functools.wraps(function)
    def adapted(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            result = function(implicit_bytes(args[0]))
            return result.decode("ascii", "surrogateescape") if type(result) is bytes else legacy(result)
        return legacy(function(*map(implicit_bytes, args), **{k: implicit_bytes(v) for k, v in kwargs.items()}))

    return unbound(adapted)


def giving_legacy(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, giving legacy strings."""
    return unbound(functools.wraps(function)(lambda *args, **kwargs: legacy(function(*args, **kwargs))))


class OnBytes:
    """Wraps an object, such as a hash or a compressor, whose methods and attributes deal in bytes."""

    def __init__(self, native: Any) -> None:
        self._native = native

    def __getattr__(self, name: str) -> Any:
        value = getattr(vars(self).get("_native"), name)
        return functools.partial(_call, value) if callable(value) else legacy(value)

    def copy(self) -> "OnBytes":
        return type(self)(self._native.copy())


def _call(method: Callable[..., Any], *args: Any) -> Any:
    return legacy(method(*map(implicit_bytes, args)))


def encoded(document: Any) -> Any:
    """A `str` as bytes, for a parser that works out the encoding. Text stays text."""
    return to_bytes(document) if is_str(document) else document
