"""Checks that the emulators stay under 200 MB with a million entities and a 2 GB object, and that a page stays cheap.

    python -m benchmarks.emulators.memory [--entities N] [--megabytes N]

Needs Linux, and 6 GB free in the temporary folder.
"""

import argparse
import os
import sys
from typing import Any

import requests

from appengine_shim import cloud
from benchmarks.emulators import servers
from benchmarks.emulators.datastore import Meter, commits, read

LIMIT_MB = 200
PATIENCE = 1800
MEGABYTE = os.urandom(1 << 20)
QUERIES: dict[str, dict[str, Any]] = {
    "by key": {},
    "descending": {"order": [{"property": {"name": "joined"}, "direction": "DESCENDING"}]},
    "equality": {
        "filter": {"property_filter": {"property": {"name": "team"}, "op": "EQUAL", "value": {"integer_value": 7}}}
    },
}


def load_and_query(meter: Meter, count: int) -> None:
    kind = f"User{count}"
    for request in commits(kind, range(count), visits=0):
        meter.call("Commit", request)
    for name, query in QUERIES.items():
        _, cpu, _ = meter.measure(lambda query=query: len([read(meter, kind, 100, **query) for _ in range(100)]))
        print(f"a page of 100 among {count:9,}, {name:11}{cpu / 1000:6.2f} ms of CPU", flush=True)
    read(meter, kind, count)


def handle_large_object(megabytes: int) -> None:
    """In every way that the emulator can."""
    bucket = cloud.storage().bucket(cloud.default_bucket())
    blob = bucket.blob("large")
    session = requests.Session()
    session.trust_env = False
    upload_url = f"{cloud.settings().storage_host}/upload/storage/v1/b/{bucket.name}/o?name=large&uploadType="

    session.post(upload_url + "media", data=iter([MEGABYTE] * megabytes)).raise_for_status()
    body = iter([b"--part\r\n\r\n{}\r\n--part\r\n\r\n", *[MEGABYTE] * megabytes, b"\r\n--part--"])
    headers = {"Content-Type": "multipart/related; boundary=part"}
    session.post(upload_url + "multipart", data=body, headers=headers).raise_for_status()
    with blob.open("wb", timeout=PATIENCE) as writer:
        for _ in range(megabytes):
            writer.write(MEGABYTE)
    blob.compose([bucket.blob("large")], timeout=PATIENCE)
    blob.rewrite(blob, timeout=PATIENCE)
    with open(os.devnull, "wb") as nowhere:
        blob.download_to_file(nowhere)  # The client checks the CRC32C.
    if blob.size != megabytes << 20:
        sys.exit(f"the object has {blob.size:,} bytes, not {megabytes << 20:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=1_000_000)
    parser.add_argument("--megabytes", type=int, default=2048)
    options = parser.parse_args()
    with servers.ours_with_clients() as pid:
        meter = Meter(cloud.settings().datastore_host, pid)
        for count in (10_000, options.entities):
            load_and_query(meter, count)
        handle_large_object(options.megabytes)
        peak = meter.peak_megabytes()
    print(f"peak memory with {options.entities:,} entities and an object of {options.megabytes:,} MB: {peak:.0f} MB")
    sys.exit(peak >= LIMIT_MB)


if __name__ == "__main__":
    main()
