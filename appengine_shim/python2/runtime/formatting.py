"""`str.format` and `format`, which show floats, containers and objects as Python 2 did."""

import functools
import re
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from appengine_shim.python2.runtime import text
from appengine_shim.python2.runtime.interpolation import PLAIN, remember
from appengine_shim.python2.runtime.reprs import legacy_repr

__python2__ = True

PLAIN_AND_FLOAT = PLAIN | {float}
shows_floats_alike = re.compile(r"[.eEfFgGn%]$|\.\d+$").search  # Whether a format sets their precision.
_for_plain_values: set[str] = set()  # Templates that Python 3 fills alike, given plain values.


def legacy_format(value: Any, format_spec: str = "", wide: bool = False) -> str:
    """Python 2's `format`."""
    if type(value) is float and format_spec.endswith("f"):
        return format(value, format_spec)
    method = type(value).__format__
    if method is object.__format__ or isinstance(value, bytes) or (not format_spec and method is complex.__format__):
        value = text.make_unicode(value) if wide else text.either_text(value)
    elif method is float.__format__ and not shows_floats_alike(format_spec):
        format_spec += ".12"
    elif hasattr(value, "strftime") and not format_spec.isascii():
        return strftime(value.strftime, format_spec)
    return format(value, format_spec)


def strftime(native: Callable[..., str], template: str, *moment: Any) -> str:
    """Calls a `strftime`, which takes only text, with a template that may hold bytes."""
    return re.sub("[\x00-\x7f]+", lambda run: native(run[0], *moment), template)


class Formatter(string.Formatter):
    """A `string.Formatter` that shows values as Python 2 did."""

    _wide = False

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return args[key] if isinstance(key, int) else kwargs[key]

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "s":
            return text.make_unicode(value) if self._wide else text.either_text(value)
        return legacy_repr(value) if conversion == "r" else super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        return legacy_format(value, format_spec, self._wide)


class _WideFormatter(Formatter):
    _wide = True


@functools.lru_cache(maxsize=1024)
def _numbered(template: str) -> str:
    """Numbers the automatic fields, since `string.Formatter` cannot follow `{.name}`."""
    numbers = iter(range(len(template)))
    return re.sub(r"\{\{|\{(?=[}:!.\[])", lambda match: "{{" if match[0] == "{{" else f"{{{next(numbers)}", template)


@functools.lru_cache(maxsize=1024)
def has_plain_fields(template: str) -> bool:
    """Whether each field only names an argument, so that Python 3 does nothing with it but format it."""
    if re.search(r"\{[^{}:]*[!.\[]", template):
        return False
    remember(_for_plain_values, template)
    return True


class Field:
    """An argument of a plain field, which Python 3's `str.format` then shows as Python 2 did."""

    __slots__ = ("_value", "_wide")

    def __init__(self, value: Any, wide: bool) -> None:
        self._value, self._wide = value, wide

    def __format__(self, format_spec: str) -> str:
        return legacy_format(self._value, format_spec, self._wide)


def field(value: Any, wide: bool = False) -> Any:
    return value if type(value) in PLAIN else Field(value, wide)


def float_field(value: Any, wide: bool) -> Any:
    """Like `field`, where the format sets a float's precision."""
    return value if type(value) in PLAIN_AND_FLOAT else Field(value, wide)


def _format_method(is_unicode: bool) -> Callable[..., str]:
    def format(template: str, /, *args: Any, **kwargs: Any) -> str:
        if type(template) is str and template in _for_plain_values:
            for value in (*args, *kwargs.values()) if kwargs else args:
                if type(value) not in PLAIN:
                    break
            else:
                return template.format(*args, **kwargs) if kwargs else template.format(*args)
        wide = is_unicode or not (template.isascii() or text.is_str(template))
        if not has_plain_fields(text.plain(template)):
            return (_WideFormatter if wide else Formatter)().vformat(_numbered(text.plain(template)), args, kwargs)
        if kwargs:
            kwargs = {name: field(value, wide) for name, value in kwargs.items()}
        return str.format(template, *[field(value, wide) for value in args], **kwargs)

    return format


format_str, format_unicode = _format_method(is_unicode=False), _format_method(is_unicode=True)
