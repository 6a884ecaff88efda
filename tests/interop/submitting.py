"""`cargo cfn submit` and the stacks that it leaves, for the tests that run it against ministack."""

import os
import subprocess
import time
from pathlib import Path
from typing import Any

import boto3

import workspace

TYPE = "Example::CodeCommit::ApprovalRuleTemplate"
TABLE = TABLE_STACK = "cfn-resource-context"
BUCKET_STACK = "cfn-resource-packages"
LOGS_STACK, ROLE_STACK, FUNCTION_STACK = (
    f"cfn-resource-{purpose}-{TYPE.replace('::', '-')}" for purpose in ("logs", "role", "function")
)


def debug_binary(package: str) -> Path:
    """A package's unoptimised binary. With CARGO_CFN, it is taken as already built."""
    if "CARGO_CFN" not in os.environ:
        subprocess.run(["cargo", "build", "--quiet", "--package", package], cwd=workspace.ROOT, check=True)
    return workspace.cli().with_name(package)


def stripped(package: str, folder: Path) -> Path:
    """A copy of `debug_binary` that is quick to zip."""
    subprocess.run(["strip", "-o", str(folder / package), str(debug_binary(package))], check=True)
    return folder / package


def command(package: str, binary: Path, *options: str | Path) -> list[str]:
    return [str(part) for part in (workspace.cli(), "submit", "-p", package, "--binary", binary, *options)]


def submit(package: str, binary: Path, *options: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    """Runs the command, which must exit with `status`."""
    return workspace.run(*command(package, binary, *options)[1:], status=status)


def stacks(region: str = "us-east-1") -> dict[str, Any]:
    """The account's stacks, by name."""
    found = boto3.client("cloudformation", region).describe_stacks()["Stacks"]
    return {stack["StackName"]: stack for stack in found}


def output(stack: str, key: str) -> str:
    return str(next(it["OutputValue"] for it in stacks()[stack]["Outputs"] if it["OutputKey"] == key))


def wait(stack: str, status: str) -> None:
    """Waits for the stack's operation to end, which it must do in `status`."""
    cloudformation, deadline = boto3.client("cloudformation"), time.monotonic() + 120
    while (found := cloudformation.describe_stacks(StackName=stack)["Stacks"][0]["StackStatus"]).endswith("PROGRESS"):
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    assert found == status, cloudformation.describe_stack_events(StackName=stack)["StackEvents"]
