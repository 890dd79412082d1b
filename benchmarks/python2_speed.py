"""Compares the loader with Python 2.7 on string-heavy code, and times the start of a 20,000-line app.

python benchmarks/python2_speed.py PATH_TO_PYTHON2.7
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

SAMPLES = Path(__file__).parent / "python2_samples"
TURNS = 10  # The interpreters take turns, so that a slow spell of the machine does not fall on one alone.
ROUNDS = 2  # In each turn.
RUN = """
import os, sys
from appengine_shim.python2 import loader
folder = os.path.dirname(sys.argv[1])
loader.declare(folder)
sys.path.insert(0, folder)
loader.run_script(sys.argv[1], sys.argv[2:])
"""


def timings(workloads: Path, *command: str) -> dict[str, tuple[float, str]]:
    output = subprocess.check_output([*command, str(workloads), str(ROUNDS)], text=True)
    return {name: (float(seconds), digest) for name, seconds, digest in map(str.split, output.splitlines())}


def compare_speed(python2: str, workloads: Path) -> None:
    turns = [(timings(workloads, python2, "-B"), timings(workloads, sys.executable, "-c", RUN)) for _ in range(TURNS)]
    theirs, ours = ({name: min(turn[name] for turn in side) for name in side[0]} for side in zip(*turns, strict=True))
    print(f"{'CPU time, ms':16} {'2.7':>6} {'loader':>7} ratio")
    for name, (seconds, digest) in theirs.items():
        if ours[name][1] != digest:
            sys.exit(f"{name} gives another result through the loader")
        print(f"{name:16} {seconds * 1000:6.0f} {ours[name][0] * 1000:7.0f} {ours[name][0] / seconds:5.2f}")
    before, after = (sum(seconds for seconds, _ in each.values()) for each in (theirs, ours))
    print(f"{'all':16} {before * 1000:6.0f} {after * 1000:7.0f} {after / before:5.2f}")


def start_seconds(script: Path) -> float:
    environment = os.environ | {"APPENGINE_SHIM_CACHE": str(script.parent / "cache")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", RUN, str(script)], env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def module_source(number: int) -> str:
    """A hundred lines."""
    handler = """
class Handler{0}_{1}(object):
    def get(self, (key, values)):
        try:
            print '%s: %d' % (key.strip(), sum(values) / len(values))
        except ZeroDivisionError, e:
            raise ValueError, e.message
        return [name for name, n in self.counts.iteritems() if n > {1}]

"""
    imports = "import datetime\nimport json\nimport logging\nimport os\nimport re\nimport urllib\n\n\n\n\n"
    return imports + "".join(handler.format(number, index) for index in range(10))


def compare_start() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(200):
            (folder / f"module{number}.py").write_text(module_source(number))
        (folder / "empty.py").write_text("")
        (folder / "main.py").write_text("".join(f"import module{number}\n" for number in range(200)))
        cold = start_seconds(folder / "main.py")
        empty, warm = (min(start_seconds(folder / script) for _ in range(3)) for script in ("empty.py", "main.py"))
    print(f"start, CPU s: empty {empty:.2f}; 20,000 lines {warm:.2f} with a warm cache and {cold:.2f} with none")


if __name__ == "__main__":
    for sample in "strings.py", "idioms.py":
        compare_speed(sys.argv[1], SAMPLES / sample)
    compare_start()
