"""`cargo cfn test --command` on a handler in another language, through AWS's own runtime client."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import workspace

HANDLER = Path(__file__).with_name("python_handler")


def contract_test(folder, **variables):
    """Runs in a folder that has no Cargo project."""
    command = shlex.join([sys.executable, "-B", "-m", "awslambdaric", "notes.resource"])
    (folder / "notes").mkdir()
    return subprocess.run(
        [
            workspace.cli(),
            "test",
            "--command",
            command,
            "--schema",
            HANDLER / "schema.json",
            "--inputs",
            HANDLER / "inputs",
        ],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(HANDLER), "NOTES_DIR": str(folder / "notes")} | variables,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def test_a_sound_handler_passes_and_nothing_is_left(tmp_path):
    result = contract_test(tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASS inputs_1::create_read\n" in result.stdout
    assert not list((tmp_path / "notes").iterdir())


def test_a_read_that_needs_more_than_the_identifier_fails(tmp_path):
    result = contract_test(tmp_path, NOTES_READ_ECHOES="1")
    assert result.returncode == 1
    assert "FAIL inputs_1::create_read" in result.stdout
