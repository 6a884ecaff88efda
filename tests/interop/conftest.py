"""Fixtures shared by the tests of every outside tool."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pytest

import ministack_server
import sts
import workspace
from cfn_project import CfnProject
from workspace import Example


@pytest.fixture(scope="session", autouse=True)
def sts_url() -> Iterator[str]:
    """Replaces the user's AWS settings for the whole run, so that no tool can reach an account."""
    with sts.serve() as url, mock.patch.dict(os.environ, workspace.without_an_account(url), clear=True):
        yield url


@pytest.fixture(params=workspace.EXAMPLES, ids=lambda example: example.name)
def example(request: pytest.FixtureRequest) -> Example:
    """Each example in turn."""
    chosen: Example = request.param
    return chosen


@pytest.fixture
def lambda_url(example: Example, tmp_path: Path) -> Iterator[str]:
    """The example behind `cargo cfn serve`, with empty state."""
    with workspace.serve(example, tmp_path / "state") as url:
        yield url


@pytest.fixture
def project(example: Example, tmp_path: Path, sts_url: str) -> CfnProject:
    """The example as a project of AWS's CLI, in a temporary folder."""
    return CfnProject(example, tmp_path / "project", sts_url)


@pytest.fixture(scope="session")
def ministack(tmp_path_factory: pytest.TempPathFactory, sts_url: str) -> Iterator[str]:
    """The URL of one ministack for the whole run. A key ID of 12 digits selects an account of its own."""
    with ministack_server.serve(tmp_path_factory.mktemp("ministack")) as url:
        yield url
