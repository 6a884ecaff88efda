"""Creates, reads and deletes one assignment group against the SSO stand-in, and prints what each took."""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
STEP = re.compile(r" *[A-Z]+ (IN_PROGRESS|SUCCESS|FAILED)")


def cfn(state: Path, *words: str) -> list[str]:
    return ["cargo", "cfn", *words, "--package", "assignment-group", "--state-dir", str(state)]


def operate(folder: Path, action: str, model: dict[str, Any]) -> dict[str, Any]:
    """Times each invocation by the line of progress that follows it."""
    request, answer = folder / "request.json", folder / "answer.json"
    request.write_text(json.dumps(model))
    command = cfn(folder / "state", "invoke", action, str(request))
    with (
        answer.open("w") as output,
        subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=subprocess.PIPE, text=True) as process,
    ):
        assert process.stderr is not None
        lines = [(time.monotonic(), line) for line in process.stderr]
    if process.returncode != 0:
        sys.exit("".join(line for _, line in lines[-20:]))
    seconds = [end - start for (start, _), (end, line) in itertools.pairwise(lines) if STEP.match(line)]
    print(f"{action}: {sum(seconds):.1f} s, {len(seconds)} invocations, the longest {max(seconds):.1f} s", flush=True)
    result: dict[str, Any] = json.loads(answer.read_text()).get("resourceModel", {})
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--permission-sets", type=int, default=20)
    parser.add_argument("--accounts", type=int, default=500)
    size = parser.parse_args()

    sample = (ROOT / "examples/assignment-group/inputs/inputs_1_create.json").read_text()
    group = json.loads(sample.replace("{{partition}}", "aws"))
    prefix = group["PermissionSets"][0].split("|")[-1][:-16]
    group["PermissionSets"] = [f"{prefix}{n:016}" for n in range(size.permission_sets)]
    group["Targets"][0]["TargetIds"] = [f"{n:012}" for n in range(size.accounts)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        key = {"ResourceId": operate(folder, "CREATE", group)["ResourceId"]}
        if operate(folder, "READ", key) != group | key:
            sys.exit("Read does not show the whole group")
        export = json.loads(subprocess.check_output(cfn(folder / "state", "context", "export"), cwd=ROOT))
        print(f"record: {max(len(item['body']) for item in export['items']) / 1024:.1f} KB", flush=True)
        operate(folder, "DELETE", key)


if __name__ == "__main__":
    main()
