import contextlib
import os
import shutil
import socket
import sqlite3
import sys
import threading

import pytest

from appengine_shim.emulators.errors import DataFolderError, EmulatorError, PortError
from appengine_shim.emulators.suite import Emulators
from tests.emulators.harness import add_queue, add_task, object_names, pointed_at, put, snapshot, task_names

FILES = ["datastore/datastore.sqlite3", "tasks/tasks.sqlite3", "storage/storage.sqlite3"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    with Emulators(folder) as emulators, pointed_at(emulators.environment()):
        add_task("a")
        put("a", b"data")
    return folder


@pytest.fixture
def data(sample, tmp_path):
    return shutil.copytree(sample, tmp_path / "odd name?#%20")


def assert_refused_untouched(data, message):
    before = snapshot(data)
    with pytest.raises(EmulatorError, match=message), Emulators(data):
        pass
    assert snapshot(data) == before


def test_data_outlives_a_restart_and_a_move(data):
    with Emulators(data) as emulators, pointed_at(emulators.environment()):
        assert (task_names(), object_names()) == (["a"], ["a"])


@pytest.mark.parametrize(("text", "message"), [("2\n", "newer release"), ("", "damaged"), ("\0x", "damaged")])
def test_folder_of_another_format_is_refused_untouched(data, text, message):
    (data / "FORMAT").write_text(text)
    assert_refused_untouched(data, message)


@pytest.mark.parametrize("file", ["FORMAT", "storage/storage.sqlite3"])
def test_folder_that_lost_a_file_is_refused_untouched(data, file):
    (data / file).unlink()
    assert_refused_untouched(data, "damaged")


@pytest.mark.parametrize("file", FILES)
def test_newer_file_is_refused_untouched(data, file):
    with contextlib.closing(sqlite3.connect(data / file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert_refused_untouched(data, f"{file}.* newer release")


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: b"x" * len(content),
    "holed": lambda content: content[:4096] + b"x" * 4096 + content[8192:],
}


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_is_refused_untouched(data, file, damage):
    (data / file).write_bytes(DAMAGE[damage]((data / file).read_bytes()))
    assert_refused_untouched(data, f"{file} is damaged")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_folder_name_need_not_be_utf8(data):
    moved = data.rename(data.with_name(os.fsdecode(b"caf\xe9")))
    with Emulators(moved) as emulators, pointed_at(emulators.environment()):
        assert object_names() == ["a"]


def test_file_cannot_be_the_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DataFolderError, match="it is a file"), Emulators(tmp_path / "file"):
        pass


@pytest.mark.parametrize("service", ["datastore", "tasks", "storage"])
def test_port_in_use_is_named_and_nothing_is_left_running(tmp_path, service):
    threads = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(PortError, match=f"port {port}: address already"),
            Emulators(tmp_path, ports={service: port}),
        ):
            pass
    assert set(threading.enumerate()) <= threads
    with Emulators(tmp_path, services=[service]) as emulators:
        assert len(emulators.environment()) == 2


def test_reset_empties_everything_but_keeps_queue_yaml_and_the_default_bucket(data):
    queues = {"queue": [{"name": "from-yaml", "rate": "5/s"}]}
    with Emulators(data, queues=queues) as emulators, pointed_at(emulators.environment()):
        add_queue("by-api")
        emulators.reset()
        assert (emulators.tasks.queue_names(), task_names(), object_names()) == (["default", "from-yaml"], [], [])
        assert list((data / "storage" / "contents").iterdir()) == []
        add_task("a")
