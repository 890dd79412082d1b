"""Turns the document of queue.yaml into Cloud Tasks queues."""

import logging
import re
import reprlib
from collections.abc import Sequence
from typing import Any

from appengine_shim.emulators.errors import QueueYamlError
from appengine_shim.emulators.tasks import queue_rules
from appengine_shim.emulators.tasks.messages import Message, Queue, seconds, set_seconds

MAX_QUEUES = 100  # Besides `default`.
MAX_BUCKET_SIZE = 500

_FILE_KEYS = ("queue", "total_storage_limit", "resume_paused_queues", "application")
_QUEUE_KEYS = ("name", "mode", "rate", "bucket_size", "max_concurrent_requests", "target", "retry_parameters", "acl")
_RETRY_KEYS = ("task_retry_limit", "task_age_limit", "min_backoff_seconds", "max_backoff_seconds", "max_doublings")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"(\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})"

_log = logging.getLogger(__name__)


def push_queues(document: Any, location: str) -> list[Message]:
    """The file's push queues, named under `location` (projects/P/locations/L)."""
    entries = _mapping(document, _FILE_KEYS, "queue.yaml").get("queue") or []
    if not isinstance(entries, list):
        raise QueueYamlError("queue.yaml: 'queue' must be a list: begin each queue with '- name:'")
    queues = []
    names: set[str] = set()
    for number, entry in enumerate(entries, 1):
        name = _name(entry, number)
        where = f"queue.yaml: queue {name!r}"
        if name in names:
            raise QueueYamlError(f"{where} is defined twice")
        names.add(name)
        settings = _mapping(entry, _QUEUE_KEYS, where)
        mode = settings.get("mode", "push")
        if mode not in ("push", "pull"):
            raise _mistake(where, "mode", mode, "push or pull")
        if mode == "push":
            queues.append(_queue(f"{location}/queues/{name}", settings, where))
    if len(names - {"default"}) > MAX_QUEUES:
        raise QueueYamlError(f"queue.yaml: defines {len(names)} queues, and App Engine allows {MAX_QUEUES}")
    return queues


def _name(entry: Any, number: int) -> str:
    where = f"queue.yaml: queue number {number}"
    if not isinstance(entry, dict) or entry.get("name") is None:
        raise QueueYamlError(f"{where} has no name: begin it with '- name:'")
    name = entry["name"]
    if not isinstance(name, str | int) or not re.fullmatch(queue_rules.QUEUE_ID, str(name)):
        raise _mistake(where, "name", name, "up to 100 letters, digits and hyphens")
    return str(name)


def _queue(name: str, settings: dict[str, Any], where: str) -> Message:
    queue = queue_rules.complete(Queue(name=name))
    limits = queue.rate_limits
    if "rate" not in settings:
        _log.warning("%s has no rate, which App Engine requires: add one, such as 'rate: 5/s'", where)
    elif rate := _rate(settings["rate"], where):
        limits.max_dispatches_per_second = _capped(rate, queue_rules.MAX_RATE, "rate", where)
    else:
        queue.state = Queue.PAUSED
    bucket_size = _whole_number(settings, "bucket_size", 5, 1, where)
    limits.max_burst_size = int(_capped(bucket_size, MAX_BUCKET_SIZE, "bucket_size", where))
    concurrent = _whole_number(settings, "max_concurrent_requests", 1000, 1, where)
    concurrent = int(_capped(concurrent, queue_rules.MAX_CONCURRENT, "max_concurrent_requests", where))
    limits.max_concurrent_dispatches = concurrent
    if "target" in settings:
        _route(queue.app_engine_routing_override, settings["target"], where)
    where += ": retry_parameters"
    _set_retries(queue.retry_config, _mapping(settings.get("retry_parameters"), _RETRY_KEYS, where), where)
    return queue


def _route(routing: Message, target: Any, where: str) -> None:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+){0,2}", str(target), re.ASCII):
        raise _mistake(where, "target", target, "SERVICE or VERSION.SERVICE")
    parts = str(target).replace("-dot-", ".").split(".")
    routing.instance, routing.version, routing.service = ["", "", *parts][-3:]


def _set_retries(config: Message, settings: dict[str, Any], where: str) -> None:
    limited = "task_retry_limit" in settings
    config.max_attempts = _whole_number(settings, "task_retry_limit", 0, 0, where) + 1 if limited else -1
    config.max_doublings = _whole_number(settings, "max_doublings", config.max_doublings, 0, where)
    if "task_age_limit" in settings:
        match = re.fullmatch(f"{_NUMBER}([smhd])", str(settings["task_age_limit"]))
        if not match:
            raise _mistake(where, "task_age_limit", settings["task_age_limit"], "a number and s, m, h or d, as in 2d")
        set_seconds(config.max_retry_duration, min(float(match[1]) * _UNIT_SECONDS[match[2]], queue_rules.MAX_SECONDS))
        config.max_attempts = config.max_attempts if limited else 1  # The age alone decides.
    shortest = _duration(settings, "min_backoff_seconds", seconds(config.min_backoff), where)
    longest = _duration(settings, "max_backoff_seconds", max(shortest, seconds(config.max_backoff)), where)
    if shortest > longest and "min_backoff_seconds" in settings:
        raise QueueYamlError(f"{where}: min_backoff_seconds is more than max_backoff_seconds")
    set_seconds(config.min_backoff, min(shortest, longest))
    set_seconds(config.max_backoff, longest)


def _rate(value: Any, where: str) -> float:
    if str(value) == "0":
        return 0
    match = re.fullmatch(f"{_NUMBER}/([smhd])", str(value))
    if not match:
        raise _mistake(where, "rate", value, "a number, a slash and s, m, h or d, as in 5/s")
    return float(match[1]) / _UNIT_SECONDS[match[2]]


def _whole_number(settings: dict[str, Any], key: str, default: int, least: int, where: str) -> int:
    value = settings.get(key, default)
    if not re.fullmatch(r"\d{1,9}", str(value)) or int(value) < least:
        raise _mistake(where, key, value, f"a whole number from {least} to 999999999")
    return int(value)


def _duration(settings: dict[str, Any], key: str, default: float, where: str) -> float:
    value = settings.get(key, default)
    if not re.fullmatch(_NUMBER, f"{value:f}" if isinstance(value, float) else str(value)):
        raise _mistake(where, key, value, "a number of seconds")
    return min(float(value), queue_rules.MAX_SECONDS)


def _capped(value: float, limit: int, key: str, where: str) -> float:
    if value > limit:
        _log.warning("%s: %s is above App Engine's limit of %d, which is used instead", where, key, limit)
    return min(value, limit)


def _mapping(value: Any, keys: Sequence[str], where: str) -> dict[str, Any]:
    """The settings that have a value."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise QueueYamlError(f"{where}: expected settings such as '{keys[0]}:', not {reprlib.repr(value)}")
    for key in value:
        if key not in keys:
            import difflib  # Would slow every start.

            close = difflib.get_close_matches(str(key), keys, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(keys)}"
            raise QueueYamlError(f"{where}: unknown setting {reprlib.repr(key)} ({hint})")
    return {key: setting for key, setting in value.items() if setting is not None}


def _mistake(where: str, key: str, value: Any, expected: str) -> QueueYamlError:
    return QueueYamlError(f"{where}: {key} is {reprlib.repr(value)}, but must be {expected}")
