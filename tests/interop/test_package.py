"""The zip from `cargo cfn package`, beside the one from AWS's `cfn submit --dry-run`."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

from cfn_project import CfnProject
from workspace import ROOT


def test_the_zip_has_the_entries_of_a_dry_run(packaged, tmp_path, sts_url):
    project = CfnProject(packaged.example, tmp_path, sts_url)
    shutil.copy(packaged.function_zip, tmp_path)
    shutil.copytree(packaged.example.inputs, tmp_path / "inputs", dirs_exist_ok=True)
    with ZipFile(packaged.registry_zip) as ours:
        # AWS's CLI validates the project file as it loads it.
        ours.extract(".rpdk-config", tmp_path)

        assert project.cfn("submit", "--dry-run").returncode == 0

        with ZipFile(project.schema.with_suffix(".zip")) as theirs:
            layouts = [sorted((it.filename, it.compress_type) for it in file.infolist()) for file in (ours, theirs)]
            assert layouts[0] == layouts[1]
            assert {"configuration-schema.json", "inputs/inputs_1_create.json"} < set(ours.namelist())
            for name in set(theirs.namelist()) - {"handler.zip", ".cfn_metadata.json", ".rpdk-config"}:
                assert json.loads(ours.read(name)) == json.loads(theirs.read(name)), name
            assert (
                json.loads(ours.read(".cfn_metadata.json")).keys()
                >= json.loads(theirs.read(".cfn_metadata.json")).keys()
            )
        config = json.loads(ours.read(".rpdk-config"))
    assert (config["runtime"], config["entrypoint"]) == ("provided.al2023", "bootstrap")
    assert config["settings"] == {"protocolVersion": "2.0.0"}


def test_the_unpacked_bootstrap_runs_and_has_the_packaged_schema(packaged):
    with ZipFile(packaged.function_zip) as inner:
        assert [(it.filename, it.external_attr >> 16) for it in inner.infolist()] == [("bootstrap", 0o100755)]
    description = json.loads(subprocess.check_output([packaged.bootstrap, "--describe"]))
    with ZipFile(packaged.registry_zip) as outer:
        assert description["schema"] == json.loads(outer.read("schema.json"))


def test_a_given_binary_is_unchanged_and_a_built_one_names_no_folder_of_this_machine(packaged):
    program = packaged.bootstrap.read_bytes()
    if given := os.environ.get("CFN_TEST_BINARY"):
        unchanged = program == (ROOT / given).read_bytes()
        assert unchanged
    else:
        cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        folders = [f"{ROOT}/", f"{cargo_home}/registry/", "/cargo/registry/"]
        assert [folder for folder in folders if folder.encode() in program] == ["/cargo/registry/"]
