"""`cargo cfn submit` and `cargo cfn versions`, against the registry's stand-in with ministack behind it."""

import json
import subprocess

import boto3
import pytest

import workspace
from registry_stand_in import CAP, RegistryError

NAME = "Example::CodeCommit::ApprovalRuleTemplate"
SCHEMA = workspace.Example("approval-rule-template").schema.read_text()


@pytest.fixture(autouse=True)
def own_account(account, registry):
    """So that no test finds another's stacks or receipts."""
    registry.account = account


def versions(*arguments, **options):
    return workspace.run("versions", *arguments, "--type-name", NAME, **options)


def submission(binary, *flags):
    return ["submit", "-p", "approval-rule-template", "--binary", binary, *flags]


@pytest.fixture
def submit(packaged):
    return lambda *flags, binary=packaged.bootstrap, **options: workspace.run(*submission(binary, *flags), **options)


@pytest.fixture
def rebuilt(packaged, tmp_path):
    """The same handler in other bytes."""
    path = tmp_path / "rebuilt"
    path.write_bytes(packaged.bootstrap.read_bytes() + b"\0")
    return path


def seed(registry, number, schema=SCHEMA, region="us-east-1"):
    kind = registry.type(NAME, region)
    for _ in range(number):
        kind.add(schema, {})
    return kind


def ids(*numbers):
    return [f"{number:08}" for number in numbers]


def with_extra_property():
    schema = json.loads(SCHEMA)
    schema["properties"]["Colour"] = {"type": "string"}
    return json.dumps(schema)


def test_a_package_is_registered_once_and_a_changed_one_again(registry, submit, rebuilt, account):
    kind = registry.type(NAME)
    assert "Registered version 00000001" in submit().stderr
    [first] = kind.versions
    assert json.loads(first.schema) == json.loads(SCHEMA)
    assert first.request["ExecutionRoleArn"].startswith(f"arn:aws:iam::{account}:role/")
    assert first.request["LoggingConfig.LogRoleArn"].startswith(f"arn:aws:iam::{account}:role/")

    submit(binary=rebuilt)
    assert (kind.live, kind.default) == (ids(1, 2), first.id)

    # How long the registry remembers tokens is not documented.
    kind.registrations.clear()
    kind.client_tokens.clear()
    assert "Unchanged version 00000002" in submit("--set-default", binary=rebuilt).stderr
    assert (kind.live, kind.default) == (ids(1, 2), "00000002")
    submit("--set-default")
    assert (kind.live, kind.default) == (ids(1, 2), first.id)
    assert registry.calls.count("RegisterType") == 2


def test_the_same_bytes_are_registered_again_once_removed_or_with_another_role(registry, submit, account):
    kind = seed(registry, 1)
    submit()
    versions("prune", "--keep", "0", "--yes")
    submit()
    assert kind.live == ids(1, 3)

    role = f"arn:aws:iam::{account}:role/mine"
    submit("--role-arn", role)
    assert kind.live == ids(1, 3, 4)
    assert kind.versions[-1].request["ExecutionRoleArn"] == role


def test_another_version_under_the_same_number_is_not_mistaken_for_the_package(registry, submit):
    submit()
    earlier = registry.types.pop(("us-east-1", NAME)).versions[0]
    kind = registry.type(NAME)
    kind.add(SCHEMA, earlier.request).created = earlier.created.replace(year=earlier.created.year + 4)
    submit()
    assert kind.live == ids(1, 2)


def test_a_breaking_change_is_refused_before_anything_is_made(registry, submit):
    kind = seed(registry, 1, with_extra_property())
    refused = submit(status=1).stderr
    assert "Colour" in refused
    assert "--allow-breaking" in refused
    assert boto3.Session().client("cloudformation").describe_stacks()["Stacks"] == []
    assert kind.live == ids(1)

    submit("--allow-breaking")
    assert kind.live == ids(1, 2)


def test_a_failed_registration_gives_its_reason_and_can_be_tried_again(registry, submit):
    for reason in ["The <role> cannot be assumed", "The handler & its runtime are not supported"]:
        registry.fail_next = reason
        assert reason in submit("--set-default", status=1).stderr.split("error")[-1]
    assert registry.type(NAME).live == []
    submit()
    assert registry.type(NAME).live == ids(1)


@pytest.mark.parametrize("action", ["RegisterType", "DescribeTypeRegistration", "SetTypeDefaultVersion"])
def test_a_run_killed_before_an_answer_is_carried_on(registry, submit, packaged, action):
    kind = seed(registry, 1)
    command = [workspace.cli(), *submission(packaged.bootstrap, "--set-default")]
    with subprocess.Popen(command, cwd=workspace.ROOT) as run:
        registry.after = lambda done: run.kill() if done == action else None
        assert run.wait(300) == -9
    submit("--set-default")
    assert (kind.live, kind.default) == (ids(1, 2), "00000002")
    assert len(kind.registrations) == 1


def test_the_cap_names_prune_and_lets_an_unchanged_package_through(registry, submit, rebuilt):
    kind = seed(registry, CAP - 1)
    submit()
    submit("--set-default")
    assert kind.default == f"{CAP:08}"

    advice = submit(binary=rebuilt, status=1).stderr.split("`")[-2].split()
    assert advice[:4] == ["cargo", "cfn", "versions", "prune"]
    workspace.run(*advice[2:], answer="yes\n")
    submit(binary=rebuilt)
    assert kind.live == ids(*range(45, 52))


def test_each_region_gets_a_version_and_the_configuration(registry, submit, tmp_path):
    configuration = {"ContextTable": "our-table"}
    path = tmp_path / "configuration.json"
    path.write_text(json.dumps(configuration), encoding="utf-8-sig")
    seed(registry, 2, region="eu-west-1")
    ran = submit("--region", "us-west-2", "--region", "eu-west-1", "--set-default", "--configuration", path)
    for region, default in [("us-west-2", "00000001"), ("eu-west-1", "00000003")]:
        kind = registry.type(NAME, region)
        assert (kind.default, kind.configuration) == (default, configuration)
    assert registry.type(NAME).live == []
    assert "ContextTable" not in ran.stdout + ran.stderr


def test_a_refused_configuration_fails_the_run_with_the_reason(registry, submit, tmp_path):
    path = tmp_path / "configuration.json"
    path.write_text('{"ContextTable": "our-table"}')

    def refuse(action):
        if action == "SetTypeConfiguration":
            raise RegistryError("The setting is not to our liking")

    registry.after = refuse
    assert "The setting is not to our liking" in submit("--configuration", path, status=1).stderr


def test_a_stack_request_that_arrived_twice_is_followed_to_its_end(registry, submit):
    registry.retried = {"CreateStack", "UpdateStack", "ExecuteChangeSet"}
    submit()
    assert "Updating" in submit("--permissions-boundary", "arn:aws:iam::123456789012:policy/bound").stderr
    assert registry.type(NAME).live == ["00000001"]


def test_list_shows_every_page_in_order_and_names_the_account(registry, account):
    kind = seed(registry, 20, region="eu-west-1")
    kind.default, kind.versions[0].is_live = "00000012", False
    ran = versions("--region", "eu-west-1")
    rows = [line.split() for line in ran.stdout.splitlines()]
    assert [row[0] for row in rows] == ids(*range(2, 21))
    assert [row[0] for row in rows if row[-1] == "default"] == ids(12)
    assert f"{account} in eu-west-1" in ran.stderr
    assert f"has not registered {NAME} in us-east-1" in versions("list", status=1).stderr


def test_set_default_takes_a_live_version_that_breaks_no_stack(registry):
    seed(registry, 2)
    kind = seed(registry, 1, with_extra_property())
    kind.versions[1].is_live = False
    for absent in ["2", "4", "latest"]:
        assert f"has no version {absent}" in versions("set-default", absent, status=1).stderr
    versions("set-default", "3")
    assert "Colour" in versions("set-default", "00000001", status=1).stderr
    assert kind.default == "00000003"
    versions("set-default", "00000001", "--allow-breaking")
    assert kind.default == "00000001"


def test_prune_removes_nothing_without_a_yes(registry, account):
    kind = seed(registry, 9)
    for answer in ["", "\n", "n\n", "maybe\n"]:
        asked = versions("prune", answer=answer, status=1).stderr
        assert f"Remove the 3 listed from {NAME} in us-east-1, account {account}" in asked
    assert "DeregisterType" not in registry.calls
    versions("prune", "--keep", "2", answer="y\r\n")
    assert kind.live == ids(1, 8, 9)
    assert "nothing to prune" in versions("prune").stderr


def test_prune_spares_a_version_that_became_the_default_meanwhile(registry):
    kind = seed(registry, 3)

    def someone_else(action):
        if action == "DeregisterType":
            kind.default, kind.versions[0].is_live = "00000003", False

    registry.after = someone_else
    assert "has become the default" in versions("prune", "--keep", "0", "--yes").stderr
    assert (kind.live, kind.default) == (ids(3), "00000003")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--type-name", "Volume"],
        ["--type-name", NAME, "-p", "approval-rule-template"],
        ["--type-name", NAME, "prune", "--yes", "-p", "approval-rule-template"],
        ["--type-name", NAME, "prune", "--keep", "few"],
    ],
    ids=["bad name", "two types", "two types around the command", "bad number"],
)
def test_a_wrong_call_reaches_no_registry(registry, arguments):
    workspace.run("versions", *arguments, status=2)
    assert registry.calls == []
