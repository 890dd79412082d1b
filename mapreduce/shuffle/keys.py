"""The canonical bytes of a typed key. Keys of one type sort as Python sorts them, and `1`, `1.0` and `True` differ."""

import math
import re
import struct
from typing import Any

from mapreduce.shuffle import limits

_END, _NONE, _FALSE, _TRUE, _INT, _FLOAT, _BYTES, _STR, _TUPLE, _LIST, _DICT = (bytes([tag]) for tag in range(11))
_CONSTANTS = {_NONE: None, _FALSE: False, _TRUE: True}
_ESCAPED_END = b"\0\xff"  # No tag is 0xff.
_STRING_END = re.compile(b"\0(?!\xff)")
_ZERO_SIZE = 0x8000
_SIGN, _ALL_BITS = 1 << 63, (1 << 64) - 1


def encode(key: Any) -> bytes:
    """A string that is the whole key needs no end mark, and so no escapes."""
    if isinstance(key, bytes):
        return _BYTES + key
    if isinstance(key, str):
        return _STR + key.encode("utf-8", "surrogatepass")
    if isinstance(key, (bytearray, memoryview)):
        return _BYTES + bytes(key)
    return _encode_part(key, 0)


def decode(data: bytes) -> Any:
    tag = data[:1]
    if tag == _BYTES:
        return data[1:]
    if tag == _STR:
        return data[1:].decode("utf-8", "surrogatepass")
    return _decode_part(data, 0)[0]


def _encode_part(part: Any, depth: int) -> bytes:
    if isinstance(part, (str, bytes, bytearray, memoryview)):
        return encode(part).replace(_END, _ESCAPED_END) + _END
    if part is None or isinstance(part, bool):
        return _NONE if part is None else _TRUE if part else _FALSE
    if isinstance(part, int):
        size = (part.bit_length() + 7) // 8
        if size > limits.MAX_KEY_INTEGER_BYTES:
            raise limits.Unstorable(f"an integer in a key is limited to {limits.MAX_KEY_INTEGER_BYTES:,} bytes")
        return _INT + (_ZERO_SIZE + (size if part > 0 else -size)).to_bytes(2) + (part % 256**size).to_bytes(size)
    if isinstance(part, float):
        bits = int.from_bytes(struct.pack(">d", math.nan if math.isnan(part) else part + 0.0))
        return _FLOAT + (bits ^ (_ALL_BITS if bits & _SIGN else _SIGN)).to_bytes(8)
    limits.check_nesting(depth + 1)
    if isinstance(part, (tuple, list)):
        tag = _TUPLE if isinstance(part, tuple) else _LIST
        return tag + b"".join([_encode_part(item, depth + 1) for item in part]) + _END
    if isinstance(part, dict):
        items = [_encode_part(name, depth + 1) + _encode_part(item, depth + 1) for name, item in part.items()]
        return _DICT + b"".join(sorted(items)) + _END
    raise limits.unsupported(part)


def _decode_part(data: bytes, at: int) -> tuple[Any, int]:
    """The part that starts there, and where the next one does."""
    tag, body = data[at : at + 1], at + 1
    if tag in _CONSTANTS:
        return _CONSTANTS[tag], body
    if tag in (_BYTES, _STR):
        end = next(_STRING_END.finditer(data, body))
        return decode(data[at : end.start()].replace(_ESCAPED_END, _END)), end.end()
    if tag == _INT:
        size = int.from_bytes(data[body : body + 2]) - _ZERO_SIZE
        after = body + 2 + abs(size)
        return int.from_bytes(data[body + 2 : after]) - (256**-size if size < 0 else 0), after
    if tag == _FLOAT:
        bits = int.from_bytes(data[body : body + 8])
        return struct.unpack(">d", (bits ^ (_SIGN if bits & _SIGN else _ALL_BITS)).to_bytes(8))[0], body + 8
    items = []
    while data[body] != _END[0]:
        item, body = _decode_part(data, body)
        items.append(item)
    if tag == _DICT:
        return dict(zip(items[::2], items[1::2], strict=True)), body + 1
    return tuple(items) if tag == _TUPLE else items, body + 1
