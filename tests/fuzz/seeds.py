"""Writes a target's seeds, mutation pieces and dictionary into a folder, from the repository's own files."""

import base64
import gzip
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
STRING = re.compile(r'r#"(.*?)"#|"((?:[^"\\]|\\.)*)"', re.DOTALL)
SCALARS: list[Any] = [None, True, False, 0, 1, -1, 0.1, 1.0, -0.0, 1e308, 2**53 + 1, 2**63, 2**64 - 1, -(2**63)]
TYPES = ["string", "integer", "number", "boolean", "object", "array"]
# The folders whose string literals are a target's words.
SOURCES = {
    "event": ["sdk/resource/src/wire", "sdk/resource/src/custom", "sdk/resource/tests/resource", "tests/fuzz/src"],
    "template": ["sdk/testkit/src/template"],
}


def files(*patterns: str) -> list[Path]:
    return sorted(file for pattern in patterns for file in ROOT.glob(pattern))


def literals(folders: list[str]) -> set[str]:
    found = set()
    for file in files(*(f"{folder}/**/*.rs" for folder in folders)):
        for raw, quoted in STRING.findall(file.read_text().replace("'\"'", "")):
            found.add(
                raw or re.sub(r"\\\n\s*", "", quoted).replace("\\n", "\n").replace('\\"', '"').replace("\\\\", "\\")
            )
    return found


def json_literals(*patterns: str) -> Iterator[Any]:
    """Every object in the files that is plain JSON but for trailing commas, nested ones too."""
    for file in files(*patterns):
        text = re.sub(r",\s*([}\]])", r"\1", file.read_text())
        for start in re.finditer(r'\{\s*"', text):
            try:
                yield json.JSONDecoder().raw_decode(text, start.start())[0]
            except ValueError:
                continue


def sample(schema: Any, root: Any, turn: int, depth: int = 0) -> Any:
    """A value in the shape of `schema`, with scalars as a stack sends them."""
    if not isinstance(schema, dict) or depth > 4:
        return {}
    if "$ref" in schema:
        return sample(root.get("definitions", {}).get(schema["$ref"].split("/")[-1]), root, turn, depth + 1)
    if "properties" in schema:
        return {name: sample(part, root, turn, depth + 1) for name, part in schema["properties"].items()}
    if "items" in schema:
        return [sample(schema["items"], root, item, depth + 1) for item in (turn, 1 - turn)]
    texts = {"integer": ["1", "2e1"], "number": ["0.5", "2"], "boolean": ["true", "no"]}
    return schema.get("enum", texts.get(str(schema.get("type")), ["first text", "other|text"]))[-turn]


def schemas(pieces: list[Any]) -> Iterator[Any]:
    """The project's schemas, and a small one around each subschema in them and in the tests."""
    yield from (piece for piece in pieces if "typeName" in piece and "primaryIdentifier" in piece)
    for index, piece in enumerate(pieces):
        if piece.keys() & {"type", "oneOf", "anyOf", "allOf"} and len(json.dumps(piece)) < 600:
            yield {
                "typeName": "A::B::C",
                "properties": {"A": piece, "B": {"type": TYPES[index % 4]}},
                "primaryIdentifier": ["/properties/B", "/properties/A"][: 1 + index % 2],
                "writeOnlyProperties": ["/properties/A"] if index % 3 == 0 else [],
            }


def events() -> Iterator[Any]:
    """Events and runs of them, as `src/event/mod.rs` reads them."""
    models = [json.loads(file.read_text()) for file in files("tests/widget/inputs/*.json")]
    models += [{"Name": name, "Size": "1", "Secret": "planted-secret"} for name in "ab"]
    for create, update in [models[:2], models[2:]]:
        steps = [("CREATE", create), ("READ", "$model"), ("LIST", None), ("UPDATE", {**update, "Id": "$id"})]
        steps += [("UPDATE", {**create, "Size": "2"}), ("DELETE", "$model")]
        run = [
            {
                "action": action,
                "bearerToken": action.lower() + "-token",
                "awsAccountId": "1",
                "region": "r",
                "nextToken": "$token",
                "requestData": {"resourceProperties": model, "previousResourceProperties": "$model"},
            }
            for action, model in steps
        ]
        yield from (run, *run)
        yield [{**run[0], "pause": True}, run[0], {**run[0], "callbackContext": "$context"}]
        yield [
            run[0],
            {**run[0], "bearerToken": "second", "requestData": {"resourceProperties": update}},
            *run[2:3] * 3,
        ]
        for phase in ["begin", "checked", "act", "recover", "settle"]:
            state = {
                "phase": phase,
                "started": 0,
                "id": {"index": 0, "parts": ["a"]},
                "failingSince": 0,
                "have": create,
            }
            yield from ([run[0], {**event, "callbackContext": {"format": "1", "state": state}}] for event in run)
        yield [{"__COMPRESSED__": base64.b64encode(gzip.compress(json.dumps(run[0]).encode(), mtime=0)).decode()}]
        yield [{"action": "CREATE", "request": {"clientRequestToken": "t", "desiredResourceState": create}}]
        yield [
            {
                "RequestType": kind,
                "RequestId": kind,
                "ResponseURL": "",
                "StackId": "arn:aws:cloudformation:r:1:stack/s/1",
                "LogicalResourceId": "L",
                "PhysicalResourceId": "$id",
                "ResourceProperties": {**model, "ServiceTimeout": "60"},
                "OldResourceProperties": create,
            }
            for kind, model in [("Create", create), ("Update", update), ("Delete", update)]
        ]


def seeds(target: str, pieces: list[Any], texts: set[str]) -> Iterator[str]:
    if target == "template":
        yield from (file.read_text() for file in files("examples/*.yaml", "sdk/cli/src/submit/templates/*.yaml"))
        for text in (text for text in texts if ": " in text and len(text) < 2000):
            properties = "".join(f"      {line}\n" for line in text.splitlines())
            yield from (text, f"Resources:\n  A:\n    Type: My::Test::Thing\n    Properties:\n{properties}")
    elif target == "event":
        # The length picks the resource type.
        yield from (json.dumps(run, separators=(",", ":")) + " " * kind for run in events() for kind in range(5))
    else:
        for schema in schemas(pieces):
            old, new = (sample(schema, schema, turn) for turn in (0, 1))
            pointers = ["/properties/A/*", "/A/0/~1", "1|2", '["a|b",1]']
            yield json.dumps(
                {
                    "coercion": {"schema": schema, "old": old, "new": new},
                    "pointers": {"schema": schema, "old": old, "new": new, "texts": pointers},
                    "schema": {"old": schema, "new": schema, "model": old},
                }[target]
            )


def main(target: str, folder: Path) -> None:
    texts = literals(SOURCES.get(target, ["sdk/schema"]))
    words = sorted(text for text in texts if 0 < len(text) < 40 and text.count(" ") < 2)
    origins = {
        "event": ["sdk/resource/tests/resource/*.rs", "tests/e2e/tests/e2e/wire.rs", "tests/widget/inputs/*"],
        "template": ["sdk/testkit/src/template/tests/*.rs"],
    }.get(target, ["schemas/*", "sdk/schema/tests/**/*.rs", "tests/e2e/tests/e2e/generate/*.json"])
    pieces = list({json.dumps(piece): piece for piece in json_literals(*origins)}.values())

    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds(target, pieces, texts)):
        (folder / "corpus" / f"seed-{index}").write_text(seed)
    edges: list[Any] = [*SCALARS, *map(json.dumps, SCALARS), [], {}, ""]
    small = [piece for piece in pieces if len(json.dumps(piece)) < 300]
    (folder / "pieces.json").write_text(json.dumps(words + small + edges * 8))
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
