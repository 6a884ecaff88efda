"""`cargo cfn submit` against ministack, and its templates against cfn-lint."""

import hashlib
import json
import subprocess
from pathlib import Path

import boto3
import pytest

import submitting
import workspace
from submitting import (
    BUCKET_STACK,
    FUNCTION_STACK,
    LOGS_STACK,
    ROLE_STACK,
    TABLE,
    TABLE_STACK,
    TYPE,
    output,
    stacks,
    wait,
)

pytestmark = pytest.mark.usefixtures("account")

BOUNDARY = "arn:aws:iam::aws:policy/PowerUserAccess"
OWN_ROLE = "arn:aws:iam::123456789012:role/own"
PLAIN = {"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}
RETAINED_TABLE = {
    "Type": "AWS::DynamoDB::Table",
    "DeletionPolicy": "Retain",
    "Properties": {
        "TableName": TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
        "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
    },
}


@pytest.fixture
def submit(packaged):
    return lambda *options, **expected: submitting.submit(
        packaged.example.name, packaged.bootstrap, *options, **expected
    )


@pytest.fixture
def configured(tmp_path):
    def option(settings):
        path = tmp_path / "configuration.json"
        path.write_text(json.dumps(settings), encoding="utf-16")
        return "--configuration", path

    return option


def role_of(stack):
    """The role's description, and its statements by their IDs."""
    found = boto3.client("cloudformation").describe_stack_resource(StackName=stack, LogicalResourceId="Role")
    iam, name = boto3.client("iam"), found["StackResourceDetail"]["PhysicalResourceId"]
    policies = iam.list_role_policies(RoleName=name)["PolicyNames"]
    documents = [iam.get_role_policy(RoleName=name, PolicyName=it)["PolicyDocument"] for it in policies]
    return iam.get_role(RoleName=name)["Role"], {it.get("Sid"): it for one in documents for it in one["Statement"]}


def parameters(stack):
    return {it["ParameterKey"]: it["ParameterValue"] for it in stacks()[stack]["Parameters"]}


def test_a_dry_run_needs_no_account_and_cfn_lint_passes_its_templates(packaged, tmp_path, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    written = []

    def dry_run(package, binary, *options):
        folder = tmp_path / f"out-{len(written)}"
        result = submitting.submit(package, binary, "--dry-run", "--output", folder, *options)
        paths = [Path(line) for line in result.stdout.splitlines()]
        assert sorted(paths) == sorted(folder.iterdir())
        written.extend(paths[:-1])
        return [path.stem for path in paths[:-1]], paths[-1].read_bytes()

    ours = packaged.example.name, packaged.bootstrap
    assert dry_run(*ours) == ([TABLE_STACK, BUCKET_STACK, LOGS_STACK, ROLE_STACK], packaged.registry_zip.read_bytes())
    own = dry_run(*ours, "--custom-resource", "--role-arn", OWN_ROLE, "--bucket", "own")
    assert own == ([TABLE_STACK, FUNCTION_STACK], packaged.function_zip.read_bytes())
    for example in workspace.EXAMPLES:
        binary = packaged.bootstrap if example == packaged.example else submitting.stripped(example.name, tmp_path)
        for mode in ([], ["--custom-resource"]):
            names, _ = dry_run(example.name, binary, "--permissions-boundary", BOUNDARY, *mode)
            assert (TABLE_STACK in names) == ("ContextTable" in example.schema.read_text())
    # This one declares no permissions.
    dry_run("widget", submitting.stripped("widget", tmp_path))

    different = {path.read_text(): str(path) for path in written}.values()
    subprocess.run(["cfn-lint", "--region", "us-east-1", "--template", *different], check=True)


def test_a_type_is_registered_with_the_least_that_it_needs(account, registry, submit, packaged):
    first = submit("--set-default", "--permissions-boundary", BOUNDARY)
    assert first.stderr.index(account) < first.stderr.index("Creating")
    assert set(stacks()) == {TABLE_STACK, BUCKET_STACK, LOGS_STACK, ROLE_STACK}
    assert all(stack["EnableTerminationProtection"] for stack in stacks().values())
    version = boto3.client("cloudformation").describe_type(Type="RESOURCE", TypeName=TYPE, VersionId="00000001")
    assert first.stdout == f"{version['Arn']}\n"
    assert version["ExecutionRoleArn"] == output(ROLE_STACK, "RoleArn")
    assert version["LoggingConfig"]["LogRoleArn"] == output(LOGS_STACK, "RoleArn")

    s3, bucket, package = boto3.client("s3"), output(BUCKET_STACK, "BucketName"), packaged.registry_zip.read_bytes()
    key = f"example-codecommit-approvalruletemplate/{hashlib.sha256(package).hexdigest()}.zip"
    assert s3.get_object(Bucket=bucket, Key=key)["Body"].read() == package

    table = boto3.client("dynamodb").describe_table(TableName=TABLE)["Table"]
    assert [it["AttributeName"] for it in table["KeySchema"]] == ["pk", "sk"]
    assert table["DeletionProtectionEnabled"]

    role, statements = role_of(ROLE_STACK)
    handlers = json.loads(packaged.example.schema.read_text())["handlers"].values()
    declared = {action for handler in handlers for action in handler["permissions"]}
    on_table = {action for action in declared if action.startswith("dynamodb:")}
    assert {name: set(it["Action"]) for name, it in statements.items()} == {
        "Declared": declared - on_table,
        "OwnContexts": on_table,
    }
    assert statements["OwnContexts"]["Resource"] == table["TableArn"]
    own_keys = {"dynamodb:LeadingKeys": [f"{TYPE}#{account}#us-east-1"]}
    assert statements["OwnContexts"]["Condition"] == {"ForAllValues:StringEquals": own_keys}
    source = f"arn:aws:cloudformation:us-east-1:{account}:type/resource/Example-CodeCommit-ApprovalRuleTemplate/*"
    this_account = {"StringEquals": {"aws:SourceAccount": account}}
    conditions = [it["AssumeRolePolicyDocument"]["Statement"][0]["Condition"] for it in (role, role_of(LOGS_STACK)[0])]
    assert conditions == [this_account | {"StringLike": {"aws:SourceArn": source}}, this_account]
    assert f":log-group:{version['LoggingConfig']['LogGroupName']}:*" in role_of(LOGS_STACK)[1]["Logs"]["Resource"]

    again = submit()
    assert again.stdout == first.stdout
    assert not any(verb in again.stderr for verb in ("Creating", "Updating", "Uploading", "Registering")), again.stderr
    assert {parameters(stack)["PermissionsBoundary"] for stack in (LOGS_STACK, ROLE_STACK)} == {BOUNDARY}

    # The first version still runs under the role.
    submit("--role-arn", OWN_ROLE)
    assert role_of(ROLE_STACK)[1] == statements


def test_several_regions_get_a_function_each(submit):
    result = submit("--custom-resource", *["--region", "eu-west-1", "--region", "us-west-2"] * 2)
    assert [token.split(":")[2:4] for token in result.stdout.splitlines()] == [
        ["lambda", "eu-west-1"],
        ["lambda", "us-west-2"],
    ]
    assert (len(stacks("eu-west-1")), len(stacks("us-west-2")), len(stacks())) == (3, 3, 0)


def test_a_configured_table_is_kept_until_the_user_switches(account, submit, configured):
    boto3.client("s3").create_bucket(Bucket=f"own-{account}")
    options = "--custom-resource", "--bucket", f"own-{account}"

    def in_use():
        function = boto3.client("lambda").get_function_configuration(
            FunctionName=output(FUNCTION_STACK, "ServiceToken")
        )
        variables, granted = function["Environment"]["Variables"], role_of(FUNCTION_STACK)[1]["OwnContexts"]
        assert granted["Resource"].endswith(f":table/{variables['CFN_CONTEXT_TABLE']}")
        return variables["CFN_CONTEXT_TABLE"], json.loads(variables["CFN_TYPE_CONFIGURATION"])

    submit(*options, *configured({"ContextTable": "ours"}))
    submit(*options)
    assert "--switch-table" in submit(*options, *configured({}), status=1).stderr
    assert in_use() == ("ours", {"ContextTable": "ours"})
    assert set(stacks()) == {FUNCTION_STACK}
    assert parameters(FUNCTION_STACK)["Configuration"] == "****"

    submit(*options, *configured({}), "--switch-table")
    assert in_use() == (TABLE, {})
    assert set(stacks()) == {TABLE_STACK, FUNCTION_STACK}


def test_wrong_calls_change_nothing(submit, configured, tmp_path):
    refused = submit(*configured({"ContextTable": "pass word"}), status=2).stderr
    assert "ContextTable" in refused
    assert "pass word" not in refused
    assert "one region" in submit("--bucket", "own", "--region", "eu-west-1", "--region", "us-east-1", status=2).stderr
    assert "expected an ARN" in submit("--role-arn", "own", status=2).stderr
    assert "at most 256" in submit("--role-arn", f"arn:aws:iam::123456789012:role/{'p' * 230}/own", status=2).stderr

    # Cargo gives the widget the feature when it is built with the examples, so its claim to it is spoilt.
    widget = submitting.stripped("widget", tmp_path)
    widget.write_bytes(widget.read_bytes().replace(b"customResource", b"customResourcX"))
    assert "feature `custom-resource`" in submitting.submit("widget", widget, "--custom-resource", status=2).stderr
    assert not stacks()


def test_a_strangers_stack_stops_it_before_any_change(submit):
    boto3.client("cloudformation").create_stack(StackName=FUNCTION_STACK, TemplateBody=json.dumps(PLAIN))
    wait(FUNCTION_STACK, "CREATE_COMPLETE")
    before = stacks()
    result = submit("--custom-resource", "--region", "eu-west-1", "--region", "us-east-1", status=1)
    assert f"{FUNCTION_STACK} exists, and is not from" in result.stderr
    assert (stacks(), stacks("eu-west-1")) == (before, {})


def test_a_table_in_the_users_own_stack_is_used_as_it_is(submit):
    template = json.dumps({"Resources": {"Table": RETAINED_TABLE}})
    boto3.client("cloudformation").create_stack(StackName="theirs", TemplateBody=template)
    wait("theirs", "CREATE_COMPLETE")
    submit("--custom-resource")
    assert set(stacks()) == {"theirs", BUCKET_STACK, FUNCTION_STACK}


def test_a_table_that_outlived_its_stack_is_taken_back_and_a_rolled_back_stack_replaced(submit):
    missing = "arn:aws:lambda:us-east-1:123456789012:function:missing"
    resources = {
        "Table": RETAINED_TABLE,
        "Broken": {"Type": "Custom::Broken", "DependsOn": "Table", "Properties": {"ServiceToken": missing}},
    }
    template = json.dumps({"Description": "cargo cfn submit: an attempt", "Resources": resources})
    cloudformation = boto3.client("cloudformation")
    cloudformation.create_stack(StackName=TABLE_STACK, TemplateBody=template, EnableTerminationProtection=True)
    wait(TABLE_STACK, "ROLLBACK_COMPLETE")
    record = {"pk": {"S": "a"}, "sk": {"S": "b"}}
    boto3.client("dynamodb").put_item(TableName=TABLE, Item=record)

    assert "Replacing" in submit("--custom-resource").stderr
    assert stacks()[TABLE_STACK]["StackStatus"] in {"CREATE_COMPLETE", "IMPORT_COMPLETE"}
    assert boto3.client("dynamodb").scan(TableName=TABLE)["Items"] == [record]


def test_a_stack_in_progress_is_awaited_and_its_failure_explained(submit, packaged):
    """A wait condition holds the stack until the test signals it."""
    held = {"Type": "AWS::CloudFormation::WaitCondition", "CreationPolicy": {"ResourceSignal": {"Timeout": "PT2M"}}}
    template = json.dumps({"Description": "cargo cfn submit: an attempt", "Resources": {"Held": held}})
    cloudformation = boto3.client("cloudformation")
    cloudformation.create_stack(StackName=FUNCTION_STACK, TemplateBody=template, DisableRollback=True)

    argv = submitting.command(packaged.example.name, packaged.bootstrap, "--custom-resource")
    with subprocess.Popen(argv, cwd=workspace.ROOT, stderr=subprocess.PIPE, text=True) as run:
        assert any(f"Waiting for stack {FUNCTION_STACK}" in line for line in run.stderr)
        cloudformation.signal_resource(
            StackName=FUNCTION_STACK, LogicalResourceId="Held", UniqueId="1", Status="FAILURE"
        )
        rest = run.stderr.read()
    assert run.returncode == 1
    assert f"{FUNCTION_STACK} is CREATE_FAILED: Held: " in rest


def test_it_carries_on_wherever_it_is_killed(registry, submit, packaged):
    seen = set()
    argv = submitting.command(packaged.example.name, packaged.bootstrap)
    while True:
        with subprocess.Popen(argv, cwd=workspace.ROOT, stderr=subprocess.PIPE, text=True) as run:
            steps = (line for line in run.stderr if line.split()[0] in {"Creating", "Uploading", "Registering"})
            step = next((line for line in steps if line not in seen), None)
            if step is None:
                assert run.wait() == 0
                break
            seen.add(step)
            run.kill()
    assert len(seen) == 6
    assert registry.type(TYPE).live == ["00000001"]
    states = {(stack["StackStatus"], stack["EnableTerminationProtection"]) for stack in stacks().values()}
    assert states == {("CREATE_COMPLETE", True)}
