"""Fixtures shared by the tests of every outside tool."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pytest

import ministack_server
import registry_server
import sts
import workspace
from cfn_project import CfnProject
from registry_stand_in import Registry
from workspace import Example, Packaged

ACCOUNTS = itertools.count(700_000_000_000)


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


@pytest.fixture(scope="session")
def packaged(tmp_path_factory: pytest.TempPathFactory) -> Packaged:
    """approval-rule-template, from the run's one release build, or from the binary that CFN_TEST_BINARY names."""
    folder = tmp_path_factory.mktemp("packaged")
    return workspace.package(Example("approval-rule-template"), folder, os.environ.get("CFN_TEST_BINARY"))


@pytest.fixture
def registry(ministack: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[Registry]:
    """An empty registry in front of ministack. The test's AWS clients and commands go to its `url`."""
    with registry_server.serve(ministack) as registry:
        monkeypatch.setenv("AWS_ENDPOINT_URL", registry.url)
        yield registry


@pytest.fixture
def account(ministack: str, monkeypatch: pytest.MonkeyPatch) -> str:
    """The ID of an empty account in ministack, where the test's commands go. Ask for it before `registry`."""
    account = str(next(ACCOUNTS))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", account)
    monkeypatch.setenv("AWS_ENDPOINT_URL", ministack)
    # It keeps the credentials that it first found.
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    return account
