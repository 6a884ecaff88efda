"""Builds release binaries and prints `widget` beside the floor, as ratios. See docs/performance.md."""

import argparse
import io
import json
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from events import LARGE, SMALL, Json, Workload
from function import BenchmarkError, Function

ROOT = Path(__file__).resolve().parents[2]
COLD_STARTS_PER_ROUND = 10
ZIPPED_PACKAGE = "approval-rule-template"
ZIP_TARGET_MB = 3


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

    def __init__(self, binary: Path, is_right: Callable[[Workload, Json], bool]) -> None:
        self._binary = binary
        self._is_right = is_right
        self._samples: dict[Metric, list[float]] = {metric: [] for metric in METRICS}

    def median(self, metric: Metric) -> float:
        return median(self._samples[metric]) / metric.per_unit

    def sample_cold(self) -> None:
        event = SMALL.event()
        with Function(self._binary) as function:
            answer = function.invoke(event)
            self._samples[COLD].append(time.perf_counter_ns() - function.spawned_ns)
        self._check(SMALL, [answer])

    def sample_warm(self, workload: Workload) -> None:
        event, calls = workload.event(), workload.calls_per_batch
        with Function(self._binary) as function:
            warm_up = [function.invoke(event) for _ in range(calls // 5)]
            before = function.cpu_ns()
            answers = [function.invoke(event) for _ in range(calls)]
            self._samples[CPU[workload]].append((function.cpu_ns() - before) / calls)
            self._samples[RSS[workload]].append(function.peak_rss_bytes())
        self._check(workload, warm_up + answers)

    def _check(self, workload: Workload, answers: Iterable[bytes]) -> None:
        for answer in set(answers):
            if not self._is_right(workload, json.loads(answer)):
                raise BenchmarkError(f"{self._binary.name} gave a wrong answer at {workload.label}: {answer[:600]!r}")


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


def measure(subjects: list[Subject], rounds: int) -> None:
    """Takes turns, and swaps who goes first, so that a change in the machine's load falls on both."""
    for number in range(rounds):
        order = subjects[::-1] if number % 2 else subjects
        for subject in order * COLD_STARTS_PER_ROUND:
            subject.sample_cold()
        for workload in CPU:
            for subject in order:
                subject.sample_warm(workload)


def verdict(figure: float, target: float) -> str:
    return "met" if figure <= target else "MISSED"


def print_table(floor: Subject, widget: Subject) -> None:
    print(f"| {'':20} | {'Floor':>11} | {'widget':>11} | Ratio | Target      |")
    print(f"|{'-' * 22}|{'-' * 12}:|{'-' * 12}:|------:|-------------|")
    for metric in METRICS:
        figures = " | ".join(f"{subject.median(metric):8.2f} {metric.unit}" for subject in (floor, widget))
        ratio = widget.median(metric) / floor.median(metric)
        print(
            f"| {metric.label:20} | {figures} | {ratio:.2f}x | {metric.target:.1f}x {verdict(ratio, metric.target):6} |"
        )


def print_zip(binary: Path) -> None:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.write(binary, "bootstrap")
    size = len(archive.getvalue()) / 1e6
    print(f"\n{binary.name}, zipped: {size:.2f} MB (target {ZIP_TARGET_MB} MB {verdict(size, ZIP_TARGET_MB)})")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--zip", action="store_true", help=f"also build {ZIPPED_PACKAGE} and print its zipped size")
    parser.add_argument("--rounds", type=int, default=30, help="rounds to take medians over (default: %(default)s)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if sys.platform != "linux":
        parser.error("the benchmark needs Linux, to read another process's CPU clock and peak memory")

    floor_binary, widget_binary = build("floor", "widget")
    floor, widget = Subject(floor_binary, Workload.is_echoed_by), Subject(widget_binary, Workload.is_created_by)
    measure([floor, widget], args.rounds)
    print_table(floor, widget)
    if args.zip:
        # On its own: built together, its features would put the AWS clients into `widget`.
        print_zip(*build(ZIPPED_PACKAGE))


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
