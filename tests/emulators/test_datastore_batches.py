"""Random commits have the same outcome as a batch as they have one mutation at a time."""

import collections
import contextlib
import random
import sqlite3

import grpc
import pytest

from appengine_shim.emulators.datastore import DatastoreEmulator, batches, datafile, messages
from tests.datastore_emulator.client import PROJECT, Client, Entity, Value, entity, key, query, unindexed, value

INDEXES = {
    "indexes": [
        {"kind": "Declared", "properties": [{"name": "a"}, {"name": "b", "direction": "desc"}]},
        {"kind": "Declared", "ancestor": True, "properties": [{"name": "c"}]},
    ]
}
NAMES = ["a", "b", "c", "d", "e", "a.inner"]
KINDS = ["Plain", "Declared", "Queried"]
VALID = [
    lambda rng: value(rng.choice([0, 1, -1, 300, 2**63 - 1, -(2**63)])),
    lambda rng: value(rng.choice(["", "a", "é", "x" * 200])),
    lambda rng: value(rng.choice(["a", "\0", "x" * 1500])),
    lambda rng: value(rng.choice([b"", b"\xff\0", b"b"])),
    lambda rng: value(rng.choice([0.0, -0.0, -1.5, float("inf"), float("nan")])),
    lambda rng: value(rng.random() < 0.5),
    lambda rng: value(None),
    lambda rng: value(timestamp_value={"seconds": rng.choice([-5, 7, 253_402_300_799])}),
    lambda rng: value(timestamp_value={"seconds": rng.choice([-5, 7]), "nanos": rng.choice([1000, 999_999_000])}),
    lambda rng: value(timestamp_value={"seconds": rng.randrange(2), "nanos": rng.choice([0, 2000])}),
    lambda rng: value(integer_value=rng.randrange(3), meaning=7),
    lambda rng: value(string_value="text", meaning=15, exclude_from_indexes=True),
    lambda rng: value(integer_value=rng.randrange(3), exclude_from_indexes=rng.random() < 0.5),
    lambda rng: value([rng.randrange(100, 104) for _ in range(rng.randrange(4))]),
    lambda rng: value(key("Other", rng.randint(1, 3))),
    lambda rng: value(entity(None, inner=rng.randrange(2), others=[2, 3])),
    lambda rng: value(geo_point_value={"latitude": rng.randrange(3)}),
]
UNUSUAL = [
    value(timestamp_value={"seconds": 1, "nanos": 1234}),
    value(key("Other", 1, project="")),
    unindexed("x" * 90_000),
]
INVALID = [
    Value(),
    value("x" * 1501),
    value(b"x" * 1501),
    value(timestamp_value={"seconds": 253_402_300_800}),
    value(timestamp_value={"seconds": -62_135_596_801}),
    value(timestamp_value={"seconds": 1, "nanos": -1000}),
    value(timestamp_value={"seconds": 1, "nanos": 1_000_000_000}),
    value(integer_value=1, meaning=18),
    value(string_value="text", meaning=15),
    value(blob_value=b"zipped", meaning=22),
    value(list(range(20_001))),
    unindexed("x" * 1_048_488),
]


def random_keys(rng, count):
    kinds = rng.sample(KINDS, rng.choice([1, 1, 1, 2]))
    forms = [
        lambda kind, number: key(kind, number),
        lambda kind, number: key(kind, -number),
        lambda kind, number: key(kind, f"n\0{number}" if number == 7 else f"n{number}"),
        lambda kind, number: key("Parent", 1 + number % 2, kind, number),
        lambda kind, number: key(kind, number, project=""),
        lambda kind, number: key(kind, number + 100, namespace="ab"[number % 2]),
        lambda kind, number: key(kind),
    ]
    chosen = rng.choices(forms, [8, 1, 3, 1, 1, 1, 1], k=rng.choice([1, 1, 1, 2]))
    return [rng.choice(chosen)(rng.choice(kinds), number) for number in rng.sample(range(1, 45), count)]


def random_mutations(rng):
    keys = random_keys(rng, rng.choice([12, 25, 44]))
    operation = rng.choices(["upsert", "insert", "update", "delete"], [10, 1, 1, 2])[0]
    makers = {name: rng.choices(VALID, k=rng.choice([1, 1, 2])) for name in rng.sample(NAMES, rng.randint(1, 4))}
    entities = [entity(each, **{name: rng.choice(some)(rng) for name, some in makers.items()}) for each in keys]
    if rng.random() < 0.3:
        rng.choice(entities).properties[rng.choice("abc")].CopyFrom(rng.choice(UNUSUAL))
    if rng.random() < 0.1:
        rng.choice(entities).key.CopyFrom(rng.choice(keys))
    return serialized(operation, [each.key for each in entities] if operation == "delete" else entities)


def damaged(rng, mutations):
    """One byte changed, in one mutation or in the same place in all."""
    at, byte = rng.randrange(min(map(len, mutations))), rng.choice([0, 1, 2, 0x10, 0x12, 0x1A, 0x5F, 0x80, 0xFF])
    victims = rng.choice([[rng.randrange(len(mutations))], range(len(mutations))])
    return [each[:at] + bytes([byte]) + each[at + 1 :] if n in victims else each for n, each in enumerate(mutations)]


def serialized(operation, contents):
    return [messages.RawMutation(**{operation: each.SerializeToString()}).SerializeToString() for each in contents]


class Side:
    def __init__(self, folder, fewest, monkeypatch):
        self.folder, self._fewest, self._monkeypatch = folder, fewest, monkeypatch
        self.emulator = DatastoreEmulator(folder, indexes=INDEXES, scatter_rate=0.25)
        self.emulator.start()
        self.client = Client(self.emulator.host)
        self._commits = {}

    def commit(self, mutations, transactional=False):
        """The error or the results, with each version replaced by the number of its commit."""
        self._monkeypatch.setattr(batches, "FEWEST_MUTATIONS", self._fewest)
        mode = {"mode": 1, "single_use_transaction": b""} if transactional else {"mode": 2}
        request = messages.RawCommitRequest(project_id=PROJECT, mutations=mutations, **mode)
        try:
            answer = self.client.channel.unary_unary("/google.datastore.v1.Datastore/Commit")(
                request.SerializeToString()
            )
        except grpc.RpcError as error:
            return error.code().name, error.details()
        response = messages.v1("CommitResponse").FromString(answer)
        results = [(each.key, self._stamps(each)) for each in response.mutation_results]
        return "OK", results, response.HasField("commit_time")

    def stored(self):
        """The file's contents without its row ids."""
        self.emulator.stop()
        kind = "kinds.namespace, kinds.name"
        with contextlib.closing(sqlite3.connect(self.folder / datafile.FILE_NAME)) as file:
            rows = file.execute(
                f"SELECT {kind}, path, key, version, result FROM entities JOIN kinds ON kinds.id = kind"
            )
            entities = {
                row[:4]: (
                    self._commits[row[4]],
                    messages.RawResult.FromString(row[5]).entity,
                    self._stamps(messages.EntityResult.FromString(row[5])),
                )
                for row in rows
            }
            entries = file.execute(
                f"SELECT {kind}, columns, ancestor, entry, path FROM entries JOIN indexes ON indexes.id = index_id"
                " JOIN kinds ON kinds.id = indexes.kind LEFT JOIN entities ON entities.id = entity"
            )
            repeated = file.execute(f"SELECT {kind}, columns FROM indexes JOIN kinds ON kinds.id = kind WHERE repeated")
            return entities, set(entries), set(repeated)

    def _stamps(self, result):
        versions = (result.version, *map(messages.microseconds, (result.create_time, result.update_time)))
        return [self._commits.setdefault(version, len(self._commits)) for version in versions]


@pytest.fixture
def sides(tmp_path, monkeypatch):
    both = (
        Side(tmp_path / "batched", batches.FEWEST_MUTATIONS, monkeypatch),
        Side(tmp_path / "singly", 10**9, monkeypatch),
    )
    yield both
    for side in both:
        side.emulator.stop()


def commit_to_both(sides, mutations, transactional=False):
    batched, singly = (side.commit(mutations, transactional) for side in sides)
    assert batched == singly
    return batched[0]


def assert_same_data(sides):
    assert sides[0].emulator.usage() == sides[1].emulator.usage()
    batched, singly = (side.stored() for side in sides)
    assert batched == singly


@pytest.mark.parametrize("seed", range(2))
def test_random_commits(sides, seed):
    rng, outcomes = random.Random(seed), collections.Counter()
    for number in range(120):
        mutations = random_mutations(rng)
        if rng.random() < 0.3:
            mutations = damaged(rng, mutations)
        outcomes[commit_to_both(sides, mutations, transactional=rng.random() < 0.3)] += 1
        if number == 40:  # This builds an index that is not declared.
            for side in sides:
                side.client.fetch(query("Queried", order=["a", "-c"]))
    assert outcomes["OK"] > 40
    assert_same_data(sides)


@pytest.mark.parametrize("existing", [False, True])
def test_a_batch_refuses_what_a_single_mutation_would(sides, existing):
    def entities(held, name="a"):
        return [Entity(key=key("Plain", number), properties={name: held}) for number in range(1, 21)]

    if existing:
        assert commit_to_both(sides, serialized("upsert", entities(value(0)))) == "OK"
    for held in INVALID:
        is_small = held.ByteSize() < 2000
        faulty = entities(held) if is_small else entities(value(1))[:-1] + entities(held)[-1:]
        assert commit_to_both(sides, serialized("upsert", faulty)) == "INVALID_ARGUMENT"
    for name in ("", "__reserved__", "n" * 1501):
        assert commit_to_both(sides, serialized("upsert", entities(value(1), name))) == "INVALID_ARGUMENT"
    for usual, wrong in [(int, 0), (str, ""), (str, "__reserved__"), (str, "n" * 1501)]:
        keys = [*(key("Plain", usual(number)) for number in range(1, 20)), key("Plain", wrong)]
        assert commit_to_both(sides, serialized("upsert", map(entity, keys))) == "INVALID_ARGUMENT"
    assert_same_data(sides)


def field(tag, content):
    return tag + messages.varint(len(content)) + content


def raw_entry(held):
    return field(b"\x0a", b"a") + field(b"\x12", held)


def raw_upsert(keys, entries):
    fields = [field(b"\x0a", each) for each in keys] + [field(b"\x1a", each) for each in entries]
    return field(b"\x32", b"".join(fields))


def string(content):
    return field(b"\x8a\x01", content)


# A usual value, and what some entities hold instead. The faults of a pair would cancel out if their bytes were joined.
ODD_VALUES = [
    (b"\x10\x05", [b"\x10\x81", b"\x10\x01\x01"], "INVALID_ARGUMENT"),
    (b"\x10\x05", [b"\x10", b"\x10\x01\x01"], "INVALID_ARGUMENT"),
    (b"\x10\x05", [b"\x10" + b"\x81" * 10 + b"\x01"], "INVALID_ARGUMENT"),
    (b"\x10\x05", [field(b"\x12", b"\x05")], "INVALID_ARGUMENT"),
    (b"\x10\x05", [b"\x10\x85\x00", b"\x10" + b"\xff" * 9 + b"\x7f"], "OK"),
    (b"\x10\x05", [b"\x10\x05\x10\x06", b"\x10\x05\x98\x01\x01"], "OK"),
    (b"\x10\x05\x10\x06", [b"\x10\x07\x10\x06"], "OK"),
    (b"\x08\x01", [b"\x08\x02"], "OK"),
    (b"\x08\x01", [b"\x08", b"\x08\x01\x01"], "INVALID_ARGUMENT"),
    (b"\x58\x00", [b"\x58"], "INVALID_ARGUMENT"),
    (b"\x19" + bytes(8), [b"\x19" + bytes(7), b"\x19" + bytes(9)], "INVALID_ARGUMENT"),
    (string(b"ab"), [string(b"a\xc3"), string(b"\xa9b")], "INVALID_ARGUMENT"),
    (string(b"ab"), [string(b"\xed\xa0\x80")], "INVALID_ARGUMENT"),
    (string(b"ab"), [b"\x8a\x01\x7f" + b"x" * 128], "INVALID_ARGUMENT"),
    (b"\x8a\x01\x80\x00", [b"\x8a\x01\x80\x02ab"], "INVALID_ARGUMENT"),
    (string(b"ab") + b"\x98\x01\x01", [string(b"ab") + b"\x98\x01\x00"], "OK"),
    (string(b"ab") + b"\x98\x01\x01", [string(b"abc") + b"\x98\x01\x00"], "OK"),
    (field(b"\x52", b"\x08\x05"), [field(b"\x52", b"\x08\x05\x10\x01"), field(b"\x52", b"")], "OK"),
    (field(b"\x52", b"\x08\x05\x10\xe8\x07"), [field(b"\x52", b"\x08\x06\x10\xe8\x07")], "OK"),
]


@pytest.mark.parametrize("existing", [False, True])
def test_bytes_that_only_resemble_the_first_value_are_read_for_what_they_are(sides, existing):
    for case, (usual, odd, outcome) in enumerate(ODD_VALUES):
        keys = [key("Plain", 100 * case + number).SerializeToString() for number in range(1, 21)]
        if existing:
            commit_to_both(sides, [raw_upsert([each], [raw_entry(b"\x10\x09")]) for each in keys])
        held = [usual, *odd, *[usual] * (len(keys) - 1 - len(odd))]
        mutations = [raw_upsert([each], [raw_entry(value)]) for each, value in zip(keys, held, strict=True)]
        assert commit_to_both(sides, mutations) == outcome, case
    assert_same_data(sides)


def test_fields_stay_with_their_own_entities(sides):
    *keys, extra = [key("Plain", number).SerializeToString() for number in range(1, 22)]
    one, other = raw_entry(b"\x10\x01"), field(b"\x0a", b"b") + field(b"\x12", b"\x10\x02")
    rest = [raw_upsert([each], [one]) for each in keys[2:]]
    for first, second, outcome in [
        (raw_upsert(keys[:2], [one]), raw_upsert([], [one]), "INVALID_ARGUMENT"),
        (raw_upsert([keys[0], b"", keys[1]], [one]), raw_upsert([], [one]), "INVALID_ARGUMENT"),
        (raw_upsert(keys[:1], [one, b""]), raw_upsert(keys[1:2], []), "INVALID_ARGUMENT"),
        (raw_upsert([keys[0], keys[0], extra], [one]), raw_upsert(keys[1:2], [one]), "OK"),
        (raw_upsert(keys[:1], [one, other]), raw_upsert(keys[1:2], []), "OK"),
        (raw_upsert(keys[:1], []), raw_upsert(keys[1:2], [other, one]), "OK"),
    ]:
        assert commit_to_both(sides, [first, second, *rest]) == outcome
    assert_same_data(sides)


def test_a_key_name_must_be_utf8(sides):
    keys = [key("Plain", f"name{number}").SerializeToString() for number in range(10, 30)]
    keys[5] = keys[5].replace(b"name", b"\xff\xfe\xfd\xfc")
    assert commit_to_both(sides, [raw_upsert([each], []) for each in keys]) == "INVALID_ARGUMENT"


def test_a_condition_on_every_mutation_is_kept(sides):
    condition = messages.Mutation(base_version=7, conflict_resolution_strategy="FAIL").SerializeToString()
    mutations = serialized("upsert", [entity(key("Plain", number)) for number in range(1, 21)])
    assert commit_to_both(sides, [each + condition for each in mutations]) == "FAILED_PRECONDITION"


def test_lengths_on_both_sides_of_a_longer_length_prefix(sides):
    for kind, lengths in ("Short", range(160)), ("Long", range(16_310, 16_390)):
        held = [value("x" * length) if kind == "Short" else unindexed("x" * length) for length in lengths]
        entities = [entity(key(kind, "n" * (1 + number)), a=each) for number, each in enumerate(held)]
        assert commit_to_both(sides, serialized("upsert", entities)) == "OK"
    assert_same_data(sides)


@pytest.mark.parametrize("stored", [1, 75, 149])
def test_a_long_batch_finds_the_one_entity_that_it_replaces(sides, stored):
    assert commit_to_both(sides, serialized("upsert", [entity(key("Plain", stored), a=0)])) == "OK"
    entities = [entity(key("Plain", number), a=number) for number in (*range(75, 150), *range(1, 75))]
    assert commit_to_both(sides, serialized("insert", entities)) == "ALREADY_EXISTS"
    assert commit_to_both(sides, serialized("upsert", entities)) == "OK"
    assert_same_data(sides)


def test_a_transaction_still_reads_what_batches_overwrote(sides):
    client = sides[0].client
    client.put(*(entity(key("Plain", number), a=number) for number in range(1, 41)))
    transaction = client.begin(read_only={})
    before = client.fetch(query("Plain", order=["a"]), transaction=transaction)
    client.put(*(entity(key("Plain", number), a=-number) for number in range(21, 61)))
    client.delete(*(key("Plain", number) for number in range(1, 31)))
    assert client.fetch(query("Plain", order=["a"]), transaction=transaction) == before
    assert client.names(query("Plain", order=["a"])) == list(range(60, 30, -1))
