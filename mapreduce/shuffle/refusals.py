"""The errors for what a mapper yields that cannot go through the shuffle."""

import reprlib
from typing import Any

from mapreduce import errors


class BadPairError(errors.FailJobError, TypeError):
    """The mapper yielded something that cannot go through the shuffle."""


def not_a_pair(output: Any) -> BadPairError:
    return BadPairError(
        f"a MapReduce's mapper must yield (key, value) pairs, not the {type(output).__name__} {reprlib.repr(output)}"
    )


def unstorable(role: str, thing: Any, reason: Exception) -> BadPairError:
    return BadPairError(f"the {role} {reprlib.repr(thing)}, of type {type(thing).__name__}, cannot be stored: {reason}")


def too_large(role: str, thing: Any, limit: int) -> errors.LimitError:
    return errors.LimitError(
        f"the {role} {reprlib.repr(thing)}, of type {type(thing).__name__}, is past the limit of {limit:,} bytes"
    )
