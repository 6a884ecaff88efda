"""`cargo cfn lint` is at least as strict as the loader behind `cfn validate`."""

import json
import logging
import subprocess
from pathlib import Path
from typing import Any

import pytest
from rpdk.core.data_loaders import load_resource_spec
from rpdk.core.exceptions import SpecValidationError

import workspace

CLEAN = workspace.Example("secure-parameter").schema
STRING = {"type": "string"}
NAME = "/properties/Name"

# Each is a pointer and the value to put there. None removes the key.
REJECTED: list[tuple[str, Any]] = [
    ("/typeName", "Example::Parameter"),
    ("/description", None),
    ("/description", "x" * 61_440),
    ("/description", "\u00e9" * 10_240),
    ("/additionalProperties", None),
    ("/additionalProperties", True),
    ("/type", "object"),
    ("/$defs", {}),
    ("/remote", {}),
    ("/sourceUrl", "http://example.com"),
    ("/replacementStrategy", "replace"),
    ("/primaryIdentifier", None),
    ("/readOnlyProperties", []),
    ("/additionalIdentifiers", [NAME]),
    ("/conditionalCreateOnlyProperties", [NAME]),
    ("/conditionalCreateOnlyProperties", ["/properties/Version"]),
    ("/required", ["Name", "Name"]),
    ("/resourceLink", {"templateUri": "console", "mappings": {}}),
    ("/typeConfiguration", {"type": "object", "properties": {"A": STRING}, "additionalProperties": False}),
    ("/typeConfiguration", {"properties": {"CloudFormationA": STRING}, "additionalProperties": False}),
    ("/tagging/taggable", None),
    ("/handlers/read/permissions", None),
    ("/handlers/read/handlerSchema", {"properties": {"A": STRING}}),
    ("/handlers/create/timeoutInMinutes", 1),
    ("/definitions/Tag/properties", {}),
    ("/definitions/Tag/patternProperties", {".*": STRING}),
    ("/definitions/Tag/additionalProperties", STRING),
    ("/properties/Key_Id", STRING),
    ("/properties/Extra", True),
    ("/properties/Extra", {"enum": ["a"]}),
    ("/properties/Extra", {"oneOf": []}),
    ("/properties/Tags/items", [STRING]),
    ("/properties/Tags/items/$ref", "#/definitions/Absent"),
    ("/properties/Version/multipleOf", 0),
    (f"{NAME}/type", "text"),
    (f"{NAME}/readOnly", True),
    (f"{NAME}/minLength", -1),
    (f"{NAME}/arrayType", "Standard"),
    (f"{NAME}/relationshipRef", {"typeName": "Example::Test::Other"}),
]
WARNED_OF: list[tuple[str, Any]] = [
    ("/description", "caf\u00e9"),
    ("/tagging", None),
    ("/createOnlyProperties", None),
    ("/required", ["Version"]),
    ("/writeOnlyProperties", ["/properties/Version"]),
    ("/handlers/read/permissions", ["ssm:*"]),
    ("/definitions/Tag/additionalProperties", None),
    ("/properties/extra", STRING),
    ("/properties/NextToken", STRING),
    ("/properties/Tags/insertionOrder", None),
    (f"{NAME}/minimum", 1),
    (f"{NAME}/enum", list("abcdefghijklmnop")),
    *(
        (f"{NAME}/pattern", it)
        for it in ["^arn:aws:", "(", r"\p{L}", r"[\w-.]", r"a\z", "(?<n>a)", "^(?i)a", "(?<=a+)b"]
    ),
]
CASES = [("error", *case) for case in REJECTED] + [("warning", *case) for case in WARNED_OF]


def verdict_of_aws(path: Path, caplog: pytest.LogCaptureFixture) -> str:
    try:
        with path.open(encoding="utf-8") as file:
            load_resource_spec(file)
    except SpecValidationError:
        return "error"
    return "warning" if any(record.levelno >= logging.WARNING for record in caplog.records) else "clean"


def our_verdict(path: Path) -> str:
    ran = subprocess.run([workspace.cli(), "lint", path], capture_output=True, text=True, check=False)
    assert ran.returncode == int(": error[" in ran.stdout), ran.stderr
    return "error" if ran.returncode else "warning" if ": warning[" in ran.stdout else "clean"


def test_both_find_the_example_clean(example: workspace.Example, caplog: pytest.LogCaptureFixture) -> None:
    assert (verdict_of_aws(example.schema, caplog), our_verdict(example.schema)) == ("clean", "clean")


@pytest.mark.parametrize(("verdict", "pointer", "value"), CASES, ids=[f"{case[0]}:{case[1]}" for case in CASES])
def test_we_find_what_aws_finds(
    verdict: str, pointer: str, value: Any, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    schema = parent = json.loads(CLEAN.read_text())
    *keys, last = pointer.split("/")[1:]
    for key in keys:
        parent = parent[key]
    if value is None:
        del parent[last]
    else:
        parent[last] = value
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(schema))

    assert verdict_of_aws(path, caplog) == verdict
    assert our_verdict(path) in {verdict, "error"}
