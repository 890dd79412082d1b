"""`base64`, whose decoders raised TypeError."""

import base64
import binascii
from typing import Any

from appengine_shim.python2.runtime.classes import unbound
from appengine_shim.python2.runtime.files import Binary
from appengine_shim.python2.runtime.text import implicit_bytes
from appengine_shim.python2.stdlib._boundary import on_bytes

BASE = base64
_KINDS = "b16", "b32", "b64", "standard_b64", "urlsafe_b64"
__all__ = [
    "decode",
    "decodestring",
    "encode",
    "encodestring",
    *(kind + way for kind in _KINDS for way in ("encode", "decode")),
]


def _decoder(native: Any) -> Any:
    def decode(s: bytes, *args: Any, **kwargs: Any) -> bytes:
        try:
            return native(s, *args, **kwargs)
        except binascii.Error as error:
            raise TypeError(str(error)) from None

    return on_bytes(decode)


for _kind in _KINDS:
    globals()[_kind + "encode"] = on_bytes(getattr(base64, _kind + "encode"))
    globals()[_kind + "decode"] = _decoder(getattr(base64, _kind + "decode"))

_any_b64encode, _any_b64decode = globals()["b64encode"], globals()["b64decode"]


@unbound
def b64encode(s: Any, altchars: Any = None) -> str:
    if altchars is None:
        return binascii.b2a_base64(implicit_bytes(s), newline=False).decode()
    return _any_b64encode(s, altchars)


@unbound
def b64decode(s: Any, altchars: Any = None) -> str:
    if altchars is None and type(s) is str:
        try:
            return binascii.a2b_base64(s).decode("ascii", "surrogateescape")
        except ValueError:
            pass
    return _any_b64decode(s, altchars)


encodestring, decodestring = on_bytes(base64.encodebytes), on_bytes(base64.decodebytes)


def encode(input: Any, output: Any) -> None:
    base64.encode(Binary(input), Binary(output))


def decode(input: Any, output: Any) -> None:
    base64.decode(Binary(input), Binary(output))
