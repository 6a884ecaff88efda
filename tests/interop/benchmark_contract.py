"""Times `cargo cfn test` and AWS's `cfn test` on one handler that uses one-second callbacks."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import sts
import workspace
from cfn_project import CfnProject

EXAMPLE = workspace.Example("assignment-group")


def ours() -> float:
    started = time.monotonic()
    subprocess.run(["cargo", "cfn", "test", "-p", EXAMPLE.name], cwd=workspace.ROOT, capture_output=True, check=True)
    return time.monotonic() - started


def theirs(folder: Path, sts_url: str) -> float:
    project = CfnProject(EXAMPLE, folder / "project", sts_url)
    with workspace.serve(EXAMPLE, folder / "state") as url, contextlib.redirect_stdout(io.StringIO()):
        started = time.monotonic()
        result = project.cfn("test", "--endpoint", url, "--enforce-timeout", "30")
        seconds = time.monotonic() - started
    if result.returncode != 0:
        sys.exit(result.stdout)
    return seconds


def main() -> None:
    with sts.serve() as url, tempfile.TemporaryDirectory() as folder:
        environment = workspace.without_an_account(url)
        os.environ.clear()
        os.environ.update(environment)
        ours()  # Builds.
        quick, slow = median(ours() for _ in range(3)), theirs(Path(folder), url)
    print(f"cargo cfn test: {quick:.2f} s; cfn test: {slow:.1f} s; {slow / quick:.1f} times faster (target: 10)")


if __name__ == "__main__":
    main()
