import pytest

from mapreduce import operation as op
from mapreduce.shuffle import collector, combiners, dialects
from mapreduce.shuffle.writers import COUNTER_PAIRS
from tests.shuffle import jobs


@pytest.mark.parametrize(("combiner", "shuffled"), [(None, 700_000), (jobs.add, 7 * 64)])
def test_few_keys_on_many_shards_add_up_with_and_without_a_combiner(world, combiner, shuffled):
    outputs = world.finish(jobs.mapreduce(jobs.residues, jobs.add_up, [7000] * 100, 64, combiner)).outputs
    assert jobs.lines(outputs.default.value) == [f"{key}\t100000" for key in range(7)]
    assert outputs.map_counters.value[COUNTER_PAIRS] == shuffled


def test_map_side_combiner_makes_room_instead_of_spilling(world, monkeypatch):
    monkeypatch.setattr(collector, "GROUPS_BYTES", 5000)
    jobs.given["combine"] = lambda key, counts: sum(counts)
    outputs = world.finish(jobs.mapreduce(jobs.residues, jobs.add_up, [70_000], 1, jobs.combine_as_given)).outputs
    assert jobs.lines(outputs.default.value) == [f"{key}\t10000" for key in range(7)]
    assert outputs.map_counters.value[COUNTER_PAIRS] < 400


def test_map_side_combiner_serves_a_python_2_reducer(world, legacy_jobs):
    files = world.result(jobs.mapreduce(jobs.residues, "legacy_jobs.parse_and_add_up", [700, 1400], 2, jobs.add))
    assert jobs.lines(files) == [f"{key}\t300" for key in range(7)]


def test_legacy_combiner_runs_at_the_reducer_chunk_by_chunk(world, legacy_jobs, monkeypatch):
    monkeypatch.setattr(combiners, "CHUNK_VALUES", 4)
    pipeline = jobs.mapreduce(jobs.residues, "legacy_jobs.only_result", [35, 35], 2, "legacy_jobs.running_total")
    outputs = world.finish(pipeline).outputs
    assert jobs.lines(outputs.default.value) == [f"{key} 10" for key in range(7)]
    assert outputs.counters.value["combined"] == 7 * 3


def yields_an_operation(key, values):
    yield op.counters.Increment("twice")


@pytest.mark.parametrize(
    ("combiner", "behaviour", "message"),
    [
        (jobs.returns_a_list, None, "must yield its results, but it returned list"),
        (jobs.combine_as_given, lambda key, values: None, "must yield its values, or return one"),
        (jobs.combine_as_given, yields_an_operation, "may run any number of times"),
    ],
)
def test_bad_combiner_output_fails_the_job_and_names_the_key(world, combiner, behaviour, message):
    jobs.given["combine"] = behaviour
    failure = jobs.failure(world, jobs.mapreduce(jobs.words, jobs.add_up, ["cat " * 100], 1, combiner))
    assert failure["exception"] == "BadCombinerOutputError"
    assert message in failure["message"]
    assert "combining the key 'cat'" in failure["traceback"]


def test_among_many_keys_only_the_long_groups_are_combined(world):
    text = " ".join([f"rare{number}" for number in range(3000)] * 2 + ["common"] * 600)
    files = world.result(jobs.mapreduce(jobs.words, jobs.add_up, [text], 1, jobs.add))
    assert jobs.lines(files) == sorted(["common\t600", *(f"rare{number}\t2" for number in range(3000))])
    assert jobs.calls["combine"] == 1


def test_combiner_whose_result_grows_still_spills(monkeypatch):
    monkeypatch.setattr(collector, "GROUPS_BYTES", 200_000)
    held = []

    def spill(groups, repeated):
        held.append(sum(len(value) for values in groups.values() for value in values))

    gathered = collector.Collector(dialects.PYTHON3, lambda key, values: ["".join(values)], spill, None)
    gathered.drain((number % 3, f"{number:200}") for number in range(10_000))
    gathered.flush()
    assert sum(held) == 200 * 10_000
    assert max(held) < 2 * collector.GROUPS_BYTES


def test_combiner_may_be_named_among_the_reducers_parameters(world, legacy_jobs):
    pipeline = jobs.mapreduce(jobs.residues, "legacy_jobs.only_result", [14], 1)
    pipeline.args[6]["combiner_spec"] = "legacy_jobs.running_total"
    assert jobs.lines(world.result(pipeline)) == [f"{key} 2" for key in range(7)]
