"""`begin` leaves work unfinished in every stored format, and `finish` completes it. Old data names this code."""

import json
import sys
import time

from google.appengine.ext import blobstore, db

import appengine_shim
import cloudstorage
import pipeline
from appengine_shim import cloud
from mapreduce import control, errors
from mapreduce import operation as op
from mapreduce.mapreduce_pipeline import MapreducePipeline

WRITER = "mapreduce.output_writers.GoogleCloudStorageOutputWriter"
LINES = 3000


class Account(db.Model):
    visits = db.IntegerProperty(default=0)


class Notes(db.Model):
    job_id = db.StringProperty()
    blob_key = db.StringProperty()
    mended = db.BooleanProperty(default=False)


def require_mending():
    if not Notes.get_by_key_name("notes").mended:
        raise errors.FailJobError("not mended yet")


def visit(account):
    if account.key().name() == "39":
        require_mending()
    time.sleep(0.02)
    account.visits += 1
    yield op.db.Put(account)
    yield op.counters.Increment("visited")
    yield account.key().name() + "\n"


def spread(record):
    number = int(record[1])
    yield (number % 3, "key"), [number, "padding " * 8]


def total(key, values):
    require_mending()
    yield key[0], sum(number for number, _ in values)


def last_digit(record):
    yield int(record[1]) % 10, 1


def count(key, values):
    require_mending()
    yield key, sum(values)


def wait_for(condition):
    while not condition():
        time.sleep(0.1)


def pipelines():
    """Release 1.0.0 began only the first."""
    return [found for name in ("summing", "counting") if (found := pipeline.Pipeline.from_id(name))]


def begin():
    db.put([Account(key_name=f"{number:02}") for number in range(40)])
    blob_key = appengine_shim.create_blob("".join(f"{number}\n" for number in range(LINES)), "numbers.txt")
    notes = Notes(key_name="notes", blob_key=str(blob_key))
    notes.put()
    output = {"output_writer": {"bucket_name": cloud.default_bucket()}}
    reader, params = "mapreduce.input_readers.DatastoreInputReader", {"entity_kind": "work.Account", **output}
    notes.job_id = control.start_map("visits", "work.visit", reader, params, 2, WRITER)
    notes.put()
    reader, params = "mapreduce.input_readers.BlobstoreLineInputReader", {"blob_keys": [notes.blob_key]}
    MapreducePipeline("sums", "work.spread", "work.total", reader, WRITER, params, output, 2).start("summing")
    MapreducePipeline("counts", "work.last_digit", "work.count", reader, WRITER, params, output, 2).start("counting")
    wait_for(lambda: control.get_status(notes.job_id).ended and all(each.was_aborted for each in pipelines()))
    assert 0 < control.get_status(notes.job_id).records < 40


def finish():
    notes = Notes.get_by_key_name("notes")
    notes.mended = True
    notes.put()
    control.resume(notes.job_id)
    for each in pipelines():
        each.resume()
    wait_for(lambda: control.get_status(notes.job_id).ended)
    wait_for(lambda: all(each.has_finalized or each.was_aborted for each in pipelines()))
    job = control.get_status(notes.job_id)
    found = {
        "visits": [account.visits for account in Account.all()],
        "visited": job.counters["visited"],
        "names": lines_of(job.outputs),
        **{each.pipeline_id: lines_of(each.outputs.default.value) for each in pipelines()},
        "blob": blobstore.BlobInfo.get(notes.blob_key).filename,
    }
    print(json.dumps(found))


def lines_of(paths):
    return sorted(line for path in paths for line in cloudstorage.open(path).read().decode().splitlines())


if __name__ == "__main__":
    {"begin": begin, "finish": finish}[sys.argv[1]]()
