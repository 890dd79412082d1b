"""Compares our Datastore emulator with Google's two: `python -m benchmarks.emulators.datastore`.

Requests are serialized before the clock starts and results are not decoded, so that the client hides no server.
The start and each workload run several times and the best run counts, which lets Java warm up.
Needs Linux, for /proc.
"""

import argparse
import contextlib
import random
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from appengine_shim.emulators.datastore import messages
from benchmarks.emulators import servers

PROJECT = "benchmark"
BATCH = 500
PAGE = 1000
TRANSACTIONS = 100
STARTS = 3
CommitRequest = messages.v1("CommitRequest")
LookupRequest = messages.v1("LookupRequest")


class Figures(NamedTuple):
    per_second: float
    server_microseconds: float  # Of CPU, for each operation.
    client_microseconds: float


class Meter:
    """Calls one server, and measures it."""

    def __init__(self, host: str, pid: int) -> None:
        self._pid = pid
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self._channel = grpc.insecure_channel(host, options)

    def call(self, method: str, request: bytes) -> bytes:
        return self._channel.unary_unary(f"/google.datastore.v1.Datastore/{method}")(request, timeout=600)

    def measure(self, work: Callable[[], int]) -> Figures:
        """`work` returns its count of operations."""
        server, client, began = servers.cpu_seconds(self._pid), time.process_time(), time.perf_counter()
        count = work()
        return Figures(
            count / (time.perf_counter() - began),
            (servers.cpu_seconds(self._pid) - server) / count * 1e6,
            (time.process_time() - client) / count * 1e6,
        )

    def peak_megabytes(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())[0]) / 1024


def key(kind: str) -> dict[str, Any]:
    return {"partition_id": {"project_id": PROJECT}, "path": [{"kind": kind, "id": 1}]}


def fill(entity: Any, number: int, visits: int) -> None:
    """Six indexed properties."""
    properties = entity.properties
    entity.key.path[0].id = number + 1
    properties["name"].string_value = f"user {number}"
    properties["email"].string_value = f"user{number}@example.com"
    properties["joined"].timestamp_value.seconds = 1_500_000_000 + number
    properties["active"].boolean_value = number % 3 == 0
    properties["team"].integer_value = number % 100
    properties["visits"].integer_value = number + visits


def commits(kind: str, numbers: Sequence[int], visits: int) -> Iterable[bytes]:
    for start in range(0, len(numbers), BATCH):
        request = CommitRequest(project_id=PROJECT, mode="NON_TRANSACTIONAL")
        for number in numbers[start : start + BATCH]:
            fill(request.mutations.add(upsert={"key": key(kind)}).upsert, number, visits)
        yield request.SerializeToString()


def put(meter: Meter, kind: str, numbers: Sequence[int], visits: int) -> Figures:
    requests = list(commits(kind, numbers, visits))

    def work() -> int:
        for request in requests:
            meter.call("Commit", request)
        return len(numbers)

    return meter.measure(work)


def read(meter: Meter, kind: str, count: int, **query: Any) -> int:
    """Pages through the first `count` results."""
    request = messages.RunQueryRequest(project_id=PROJECT, query={"kind": [{"name": kind}], **query})
    seen = 0
    while seen < count:
        request.query.limit.value = min(PAGE, count - seen)
        batch = messages.RawQueryResponse.FromString(meter.call("RunQuery", request.SerializeToString())).batch
        if not batch.entity_results:
            raise RuntimeError(f"the query gave {seen} of {count} entities")
        seen += len(batch.entity_results)
        request.query.start_cursor = batch.end_cursor
    return seen


def transact(meter: Meter, kind: str) -> Figures:
    lookup = LookupRequest(project_id=PROJECT, keys=[key(kind)])
    begin = messages.BeginTransactionRequest(project_id=PROJECT).SerializeToString()
    commit = CommitRequest(project_id=PROJECT, mode="TRANSACTIONAL", mutations=[{"upsert": {"key": key(kind)}}])

    def work() -> int:
        for number in range(TRANSACTIONS):
            begun = messages.BeginTransactionResponse.FromString(meter.call("BeginTransaction", begin))
            lookup.read_options.transaction = commit.transaction = begun.transaction
            meter.call("Lookup", lookup.SerializeToString())
            fill(commit.mutations[0].upsert, 0, visits=number)
            meter.call("Commit", commit.SerializeToString())
        return TRANSACTIONS

    return meter.measure(work)


def one_round(meter: Meter, kind: str, numbers: Sequence[int]) -> dict[str, Figures]:
    return {
        "new entities": put(meter, kind, numbers, visits=0),
        "changed entities": put(meter, kind, numbers, visits=1),
        "query reads": meter.measure(lambda: read(meter, kind, len(numbers))),
        "transactions": transact(meter, kind),
    }


def start_once(name: str) -> servers.Server:
    with servers.running(name) as server:
        return server


def compare(names: list[str], numbers: Sequence[int], rounds: int) -> None:
    """The servers take turns in each round, so that other work on the machine slows them alike."""
    starts = [{name: start_once(name) for name in names} for _ in range(STARTS)]
    with contextlib.ExitStack() as stack:
        started = {name: stack.enter_context(servers.running(name)) for name in names}
        meters = {name: Meter(server.host, server.pid) for name, server in started.items()}
        runs = [{name: one_round(meters[name], f"User{n}", numbers) for name in names} for n in range(rounds)]
        peaks = {name: meter.peak_megabytes() for name, meter in meters.items()}
    quickest = {name: min((each[name] for each in starts), key=lambda start: start.start_seconds) for name in names}
    best = {name: {work: max(run[name][work] for run in runs) for work in runs[0][name]} for name in names}
    for name in names:
        print(f"{name}: peak memory {peaks[name]:.0f} MB")
        print(f"  {'start':17}{quickest[name].start_seconds:10.2f} s{quickest[name].start_cpu_seconds:17.2f} s of CPU")
        for work, (rate, server, client) in best[name].items():
            print(f"  {work:17}{rate:10,.0f} a second{server:10,.1f} µs of CPU each, and {client:,.1f} in the client")
    if others := [name for name in names if name != servers.OURS]:
        print(f"{servers.OURS} against the faster of the others:")
        their_start = min(quickest[name].start_seconds for name in others)
        print(f"  {'start':17}{their_start / quickest[servers.OURS].start_seconds:10.1f} times as fast")
        for work, ours in best[servers.OURS].items():
            their_rate = max(best[name][work].per_second for name in others)
            print(f"  {work:17}{ours.per_second / their_rate:10.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--ours", action="store_true", help="leave out Google's emulators")
    parser.add_argument("--shuffled", action="store_true", help="put the entities in a random order")
    options = parser.parse_args()
    numbers = list(range(options.entities))
    if options.shuffled:
        random.Random(0).shuffle(numbers)
    if options.ours:
        compare([servers.OURS], numbers, options.rounds)
    elif servers.google_sdk():
        compare([servers.OURS, servers.DATASTORE, servers.FIRESTORE], numbers, options.rounds)
    else:
        parser.error("Google's emulators need Java and gcloud's two emulator components; or pass --ours")


if __name__ == "__main__":
    main()
