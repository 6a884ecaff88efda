"""Models for `sprawl`, in each shape whose cost could grow faster than its size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    """A Create of `model(n)` or, with `changed`, an Update from there. The answer must mention `outcome`."""

    name: str
    model: Callable[[int], Json]
    changed: Callable[[int], Json] | None = None
    outcome: str = "SUCCESS"


def passwords(n: int) -> list[str]:
    return [f'pass "wörd" {i:07}' for i in range(n)]


def rules(n: int, shift: int = 0) -> list[Json]:
    return [{"Name": f"rule-{i:07}", "Port": str(i + shift)} for i in range(n)]


def lookalikes(n: int, shift: int = 0) -> list[Json]:
    """No value tells an item from the others; only the combination does."""
    return [{"Groups": [str(bit * 2 + ((i + shift) >> bit & 1)) for bit in range(18)]} for i in range(n)]


def tags(n: int, value: str) -> list[Json]:
    return [{"Key": f"key-{i:07}", "Value": value} for i in range(n)]


def tree(n: int, leaf: str = "1") -> Json:
    """One leaf in a hundred has the value `leaf`."""
    node: Json = {"Any": [{"Leaf": "1" if i % 100 else leaf} for i in range(n)]}
    for _ in range(50):
        node = {"Any": [node]}
    return node


def slow(n: int, letters: int) -> Json:
    """Keys that match, after about 2 ** `letters` steps."""
    return {f"{'a' * letters}!{i:038}": "a" for i in range(n)}


SHAPES = [
    Shape("Write-only values, all logged", lambda n: {"Passwords": passwords(n), "Log": passwords(n)}),
    Shape(
        "Write-only values, all in an error",
        lambda n: {"Passwords": passwords(n), "Refuse": " and ".join(passwords(n))},
        outcome="**** and ****",
    ),
    Shape("One write-only value that a line almost is", lambda n: {"Passwords": ["a" * n + "b"], "Print": "a" * n}),
    Shape("One write-only value of many lines", lambda n: {"Passwords": ["\n".join(passwords(n))]}),
    Shape("One printed line", lambda n: {"Print": "x" * n}),
    Shape("Unique list", lambda n: {"Unique": [str(10**7 - i) for i in range(n)]}),
    Shape("Map with a key pattern", lambda n: {"Map": {f"key-{i:07}": "1" for i in range(n)}}),
    Shape("One-ofs nested 50 deep", lambda n: {"Tree": tree(n)}),
    Shape("Update of 1% of those one-ofs", lambda n: {"Tree": tree(n)}, lambda n: {"Tree": tree(n, "2")}),
    Shape("Update of every tag", lambda n: {"Tags": tags(n, "old")}, lambda n: {"Tags": tags(n, "new")}),
    Shape("Update of every ordered item", lambda n: {"Ordered": rules(n)}, lambda n: {"Ordered": rules(n, 1)}),
    Shape(
        "Update of every unordered item", lambda n: {"Unordered": rules(n)}, lambda n: {"Unordered": rules(n, 1)[::-1]}
    ),
    Shape(
        "Update of unordered look-alikes",
        lambda n: {"Unordered": lookalikes(n)},
        lambda n: {"Unordered": lookalikes(n, n)},
    ),
    Shape(
        "Update of every write-only value",
        lambda n: {"Passwords": passwords(n)},
        lambda n: {"Passwords": [f"new {text}" for text in passwords(n)]},
    ),
    Shape("Exponential pattern, one value", lambda n: {"Exponential": {"a": "a" * n + "?"}}, outcome="backtracks"),
    Shape("Quadratic pattern, one value", lambda n: {"Quadratic": "a" * n}, outcome="backtracks"),
    Shape("Exponential pattern, 100,000 keys", lambda n: {"Exponential": slow(n, 14)}, outcome="backtracks"),
    Shape("Exponential pattern, 100,000 mild keys", lambda n: {"Exponential": slow(n, 3)}),
]
