"""The template through real `cargo generate`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from workspace import ROOT, cli

TYPE_NAME = "Acme::Storage::Volume"


@pytest.fixture(scope="module")
def cargo_generate() -> Path:
    tools = ROOT / "target" / "tools"
    binary = tools / "bin" / "cargo-generate"
    if not binary.exists():
        install = ["cargo", "install", "cargo-generate", "--version", "^0.23", "--locked", "--debug", "--root", tools]
        subprocess.run(install, check=True)
    return binary


def generate(binary: Path, parent: Path, **variables: str) -> Path:
    parent.mkdir()
    defines = [f"--define={name}={value}" for name, value in {"type_name": TYPE_NAME, **variables}.items()]
    command = [binary, "generate", "--path", ROOT / "templates", "--name", "volume", "--vcs", "none", "--silent"]
    # It looks for an author's name, although the template uses none.
    subprocess.run([*command, *defines], cwd=parent, env=os.environ | {"USER": "author"}, check=True)
    return parent / "volume"


def files(project: Path) -> dict[str, bytes]:
    return {str(path.relative_to(project)): path.read_bytes() for path in project.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"sdk_path": str(ROOT)}, []),
        ({"sdk_path": str(ROOT), "context": "true"}, ["--context"]),
        ({"sdk_git": "file:///sdk.git", "sdk_rev": "v1"}, ["--sdk-git", "file:///sdk.git", "--sdk-rev", "v1"]),
    ],
    ids=["plain", "context", "git"],
)
def test_it_gives_the_files_that_new_gives(cargo_generate, tmp_path, variables, options):
    generated = files(generate(cargo_generate, tmp_path / "generated", **variables))
    subprocess.run([cli(), "new", "volume", "--type-name", TYPE_NAME, *options], cwd=tmp_path, check=True)
    assert {"Cargo.toml", ".gitignore", "src/handlers.rs"} <= generated.keys()
    assert generated == files(tmp_path / "volume")


def test_its_project_passes_the_contract_checks(cargo_generate, tmp_path):
    project = generate(cargo_generate, tmp_path / "generated", sdk_path=str(ROOT))
    shutil.copy(ROOT / "Cargo.lock", project)
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target" / "new-project")}
    output = subprocess.check_output(["cargo", "test"], cwd=project, env=environment, text=True)
    assert "contract::create_read ... ok" in output
