"""Builds release binaries, and prints the SDK and AWS's Python library beside the floor. See docs/performance.md."""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from cold_read import ColdRead, over_tls
from events import LARGE, SMALL, Json, Workload
from function import BenchmarkError, Function

ROOT = Path(__file__).resolve().parents[2]
COLD_STARTS_PER_ROUND = 10
# One of the Python library's rounds takes seconds.
PYTHON_EVERY = 6
EXAMPLE = "approval-rule-template"
ZIP_TARGET_MB = 3
READ_TARGET = 2.5
TLS_TARGET = 2


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    per_unit: float
    target: float


COLD = Metric("Cold start, 1 KB", "ms", 1e6, 1.3)
CPU = {SMALL: Metric("CPU per call, 1 KB", "µs", 1e3, 1.5), LARGE: Metric("CPU per call, 250 KB", "µs", 1e3, 2)}
RSS = {workload: Metric(f"Peak RSS, {workload.label}", "MB", 1e6, 2) for workload in CPU}
METRICS = [COLD, *CPU.values(), *RSS.values()]


class Subject:
    """A binary under measurement, and its samples."""

    def __init__(self, start: Callable[[], Function], is_right: Callable[[Workload, Json], bool]) -> None:
        self._start = start
        self._is_right = is_right
        self._samples: dict[Metric, list[float]] = {metric: [] for metric in METRICS}

    def median(self, metric: Metric) -> float:
        return median(self._samples[metric]) / metric.per_unit

    def sample_cold(self) -> None:
        event = SMALL.event()
        with self._start() as function:
            answer = function.invoke(event)
            self._samples[COLD].append(time.perf_counter_ns() - function.spawned_ns)
        self._check(SMALL, [answer])

    def sample_warm(self, workload: Workload) -> None:
        event, calls = workload.event(), workload.calls_per_batch
        with self._start() as function:
            warm_up = [function.invoke(event) for _ in range(calls // 5)]
            before = function.cpu_ns()
            answers = [function.invoke(event) for _ in range(calls)]
            self._samples[CPU[workload]].append((function.cpu_ns() - before) / calls)
            self._samples[RSS[workload]].append(function.peak_rss_bytes())
        self._check(workload, warm_up + answers)

    def _check(self, workload: Workload, answers: Iterable[bytes]) -> None:
        for answer in set(answers):
            if not self._is_right(workload, json.loads(answer)):
                raise BenchmarkError(f"a wrong answer at {workload.label}: {answer[:600]!r}")


def build(*packages: str) -> list[Path]:
    """Builds in one command, so that the binaries share a profile and their dependencies' features."""
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    command += [f"--package={package}" for package in packages]
    built = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if built.returncode:
        raise BenchmarkError(f"cannot build {' and '.join(packages)}")
    messages = map(json.loads, built.stdout.splitlines())
    binaries = {message["target"]["name"]: message["executable"] for message in messages if message.get("executable")}
    return [Path(binaries[package]) for package in packages]


def python_library() -> Function:
    variables = {"PYTHONPATH": str(Path(__file__).parent)}
    return Function(Path(sys.executable), "-m", "awslambdaric", "python_widget.resource", variables=variables)


def measure(floor: Subject, widget: Subject, python: Subject, reads: dict[ColdRead, list[int]], rounds: int) -> None:
    """Takes turns, and swaps who goes first, so that a change in the machine's load falls on all."""
    for number in range(rounds):
        order = [widget, floor] if number % 2 else [floor, widget]
        for subject in order * COLD_STARTS_PER_ROUND:
            subject.sample_cold()
        for read in [*reads] * COLD_STARTS_PER_ROUND:
            reads[read].append(read.sample())
        if number % PYTHON_EVERY == 0:
            python.sample_cold()
            order.append(python)
        for workload in CPU:
            for subject in order:
                subject.sample_warm(workload)


def against(figure: float, target: float, unit: str = "x") -> str:
    return f"{figure:.2f}{unit} | {target}{unit}, {'met' if figure <= target else 'MISSED'}"


def print_table(floor: Subject, widget: Subject, python: Subject) -> None:
    print("| | Floor | `widget` | Ratio | Target | Python library | Its ratio |\n|---|--:|--:|--:|---|--:|--:|")
    for metric in METRICS:
        least, ours, theirs = (subject.median(metric) for subject in (floor, widget, python))
        print(
            f"| {metric.label} | {least:.2f} {metric.unit} | {ours:.2f} {metric.unit} | "
            f"{against(ours / least, metric.target)} | {theirs:.0f} {metric.unit} | {theirs / least:.0f}x |"
        )


def print_example(binary: Path, floor_ms: float, reads: dict[ColdRead, list[int]]) -> None:
    plain, one_root, all_roots = (median(samples) / 1e6 for samples in reads.values())
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.write(binary, "bootstrap")
    print(f"\n| `{EXAMPLE}` | Time | Figure | Target |\n|---|--:|--:|---|")
    print(f"| Cold Read by ID, against the floor | {plain:.2f} ms | {against(plain / floor_ms, READ_TARGET)} |")
    print(f"| Over TLS with one root, against plain HTTP | {one_root:.2f} ms | {one_root / plain:.2f}x | |")
    print(f"| Over TLS with all roots, likewise | {all_roots:.2f} ms | {against(all_roots / plain, TLS_TARGET)} |")
    print(f"| Zip | | {against(len(archive.getvalue()) / 1e6, ZIP_TARGET_MB, ' MB')} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=30, help="rounds to take medians over (default: %(default)s)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if sys.platform != "linux":
        parser.error("the benchmark needs Linux, to read another process's CPU clock and peak memory")

    floor_binary, widget_binary = build("floor", "widget")
    # On its own: built together, its features would put the AWS clients into `widget`.
    [example] = build(EXAMPLE)
    floor = Subject(lambda: Function(floor_binary), Workload.is_echoed_by)
    widget = Subject(lambda: Function(widget_binary), Workload.is_created_by)
    python = Subject(python_library, Workload.is_created_by)
    with tempfile.TemporaryDirectory() as folder:
        reads: dict[ColdRead, list[int]] = {read: [] for read in (ColdRead(example), *over_tls(example, Path(folder)))}
        measure(floor, widget, python, reads, args.rounds)
    print_table(floor, widget, python)
    print_example(example, floor.median(COLD), reads)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
