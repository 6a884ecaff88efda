"""Applies and destroys large local stacks with target/debug/cargo-cfn, and prints what each command took."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CONTENT = {"Version": "2018-11-08", "Statements": [{"Type": "Approvers", "NumberOfApprovalsNeeded": 1}]}
TYPES: dict[str, tuple[str, dict[str, Any]]] = {
    "widget": ("Example::Test::Widget", {}),
    "approval-rule-template": ("Example::CodeCommit::ApprovalRuleTemplate", {"Content": CONTENT}),
}


def template(package: str, count: int, chained: bool) -> str:
    """In a chain, each resource's description is a Ref to the one before."""
    type_name, shared = TYPES[package]
    resources = {}
    for number in range(count):
        description = {"Ref": f"R{number - 1}"} if chained and number else "first"
        properties = shared | {"Name": f"name-{number}", "Description": description}
        resources[f"R{number}"] = {"Type": type_name, "Properties": properties}
    return json.dumps({"Resources": resources}, indent=1)


def timed(folder: Path, *words: str) -> float:
    """Seconds from the start of the process to its end, Cargo's check of the build included."""
    command = [str(ROOT / "target/debug/cargo-cfn"), "stack", *words, "--stack", "bench", "--state-dir", str(folder)]
    start = time.monotonic()
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(ran.stderr[-2000:])
    return time.monotonic() - start


def measure(package: str, count: int, chained: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        file, state = Path(name) / "template.json", Path(name) / "state"
        file.write_text(template(package, count, chained))
        return timed(state, "apply", str(file)), timed(state, "destroy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resources", type=int, default=500)
    parser.add_argument("--package", choices=TYPES, action="append")
    options = parser.parse_args()

    for package in options.package or TYPES:
        measure(package, 1, chained=False)  # Builds the handler and its service.
        for shape in ("independent", "chained"):
            apply, destroy = measure(package, options.resources, shape == "chained")
            print(f"{package}, {shape}: apply {apply:.1f} s, destroy {destroy:.1f} s", flush=True)


if __name__ == "__main__":
    main()
