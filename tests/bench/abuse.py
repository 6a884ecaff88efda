"""Measures what extreme input and a long life cost a handler. See docs/limits.md.

    python3 tests/bench/abuse.py shapes target/debug/sprawl [WORD]
    python3 tests/bench/abuse.py soak target/debug/widget [CALLS]
    python3 tests/bench/abuse.py soak-aws target/debug/unruly [CALLS]

Exits with 1 if an answer is wrong, a cost grows faster than its input, or memory grows.
"""

import json
import re
import resource
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

from function import BenchmarkError, Function
from shapes import SHAPES, Json, Shape

FULL_BYTES = 6_000_000
# For ten times the input. Sorting and the processor's caches account for some; a square would give 100.
WORST_RATIO = 25
WORST_GROWTH = 1.1
MEMORY_CAP_BYTES = 2 << 30


def event(action: str, model: Json, number: int = 0, **data: object) -> bytes:
    """An event whose token and credentials no other `number` has."""
    request = {"resourceProperties": model, "callerCredentials": credentials(f"caller{number}"), **data}
    fields = {"action": action, "bearerToken": f"token-{number}", "region": "us-east-1", "requestData": request}
    return json.dumps({**fields, "awsAccountId": "123456789012"}, separators=(",", ":")).encode()


def credentials(owner: str) -> Json:
    return {"accessKeyId": owner, "secretAccessKey": f"key/{owner}", "sessionToken": f"{owner}+/" * 60}


def expect(function: Function, payload: bytes, sign: str) -> Json:
    answer: Json = json.loads(function.invoke(payload))
    if sign not in f"{answer['status']} {answer.get('errorCode')} {answer.get('message')}":
        raise BenchmarkError(f"expected {sign}, got {str(answer)[:300]}")
    return answer


def events_of(shape: Shape, items: int) -> list[bytes]:
    """The last is the one that is measured."""
    old = shape.model(items)
    if shape.changed is None:
        return [event("CREATE", old)]
    return [
        event("CREATE", old),
        event("UPDATE", {**shape.changed(items), "Id": "only"}, previousResourceProperties=old),
    ]


def cost(binary: Path, shape: Shape, items: int) -> tuple[float, float]:
    """Seconds of CPU, and peak megabytes."""
    *earlier, measured = events_of(shape, items)
    with Function(binary) as function:
        for payload in earlier:
            expect(function, payload, "SUCCESS")
        before = function.cpu_ns()
        expect(function, measured, shape.outcome)
        return (function.cpu_ns() - before) / 1e9, function.peak_rss_bytes() / 1e6


def shapes(binary: Path, word: str = "") -> bool:
    print("| Shape | CPU, 0.6 MB | CPU, 6 MB | Ratio | Peak RSS |\n|---|---|---|---|---|")
    is_linear = True
    for shape in (shape for shape in SHAPES if word in shape.name):
        items = 10_000
        for _ in range(2):
            items = items * FULL_BYTES // len(events_of(shape, items)[-1])
        try:
            (small, _), (large, memory) = cost(binary, shape, items // 10), cost(binary, shape, items)
        except BenchmarkError as error:
            print(f"| {shape.name} | {error} |", flush=True)
            is_linear = False
            continue
        print(f"| {shape.name} | {small:.3f} s | {large:.2f} s | {large / small:.1f} | {memory:.0f} MB |", flush=True)
        is_linear &= large / small <= WORST_RATIO
    return is_linear


def delivery(number: int) -> Json:
    """Every fourth round sends its log and metrics, each to a group of its own."""
    owner = {"providerCredentials": credentials(f"owner{number}"), "providerLogGroupName": f"group-{number}"}
    return {} if number % 4 else owner


def widget_calls(function: Function) -> Iterator[Json]:
    for number in count():
        data = delivery(number)
        model = {"Name": f"n{number}", "Password": f'pass "{number}"', "Code": "abc"}
        created = expect(function, event("CREATE", model, number, **data), "SUCCESS")
        yield created
        key = {"Id": created["resourceModel"]["Id"]}
        changed = {**model, **key, "Password": f"another {number}"}
        yield expect(function, event("UPDATE", changed, number, previousResourceProperties=model, **data), "SUCCESS")
        for action, sign in (("READ", "SUCCESS"), ("LIST", "SUCCESS"), ("DELETE", "SUCCESS"), ("READ", "NotFound")):
            yield expect(function, event(action, key, number, **data), sign)
        yield expect(function, event("CREATE", {**model, "Count": "many"}, number, **data), "InvalidRequest")
        yield expect(function, b'{"action": %d}' % number, "InvalidRequest")


def unruly_calls(function: Function) -> Iterator[Json]:
    for number in count():
        for mischief, sign in (("CallAws", "refused"), ("Panic", "InternalFailure")):
            model = {"Mischief": mischief, "Password": f'pass "{number}"'}
            yield expect(function, event("CREATE", model, number, **delivery(number)), sign)


def soak(binary: Path, script: Callable[[Function], Iterator[Json]], total: int = 100_000) -> bool:
    calls: Counter[str] = Counter()

    def accept(head: bytes, _: bytes) -> bytes:
        calls.update(re.findall(r"(?i)x-amz-target: \w+\.(\w+)", head.decode()))
        return b"{}"

    with Function(binary, aws=accept) as function:
        answers, peaks = script(function), []
        for tenth in range(1, 11):
            failed = sum(answer["status"] == "FAILED" for answer in islice(answers, total // 10))
            peaks.append(function.peak_rss_bytes())
            print(
                f"{tenth * total // 10:>7} calls, {failed} more failures: peak RSS {peaks[-1] / 1e6:.2f} MB", flush=True
            )
    print(f"AWS calls: {dict(calls)}")
    return calls["PutLogEvents"] > 0 and peaks[-1] <= peaks[0] * WORST_GROWTH


def main() -> bool:
    # The handler inherits it.
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    match sys.argv[1:]:
        case ["shapes", binary, *word]:
            return shapes(Path(binary), *word)
        case ["soak" | "soak-aws" as mode, binary, *total]:
            return soak(Path(binary), widget_calls if mode == "soak" else unruly_calls, *map(int, total))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
