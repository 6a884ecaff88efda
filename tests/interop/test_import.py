"""`cargo cfn import --aws`, with `cargo cfn serve` as Cloud Control and ministack as CloudFormation."""

import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import boto3
import pytest
from cfnlint.decode import cfn_yaml

import submitting
import workspace

EXAMPLE = workspace.Example("approval-rule-template")
AWKWARD = [
    "no",
    "007",
    "a: b",
    "2018-11-08",
    "1e3",
    "~",
    "!Ref x",
    "${x} #y",
    ' "q" \\ ',
    "two\nlines",
    "caf\u00e9 \U0001f600",
]
EXISTING = """\
Parameters:
  Token: {Type: String, NoEcho: true}
Resources:
  # A name that an imported template wants too.
  Wanted:
    Type: AWS::IAM::Role
    Properties:
      Description: !Sub "for ${Token}"
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
"""
SUBMITTED = """\
Description: "cargo cfn submit: packages"
Resources: {Bucket: {Type: "AWS::S3::Bucket", Properties: {BucketName: submitted}}}
Outputs: {BucketName: {Value: !Ref Bucket}}
"""


def model(name, description, **content):
    statements = [{"Type": "Approvers", "NumberOfApprovalsNeeded": 1}]
    return {
        "Name": name,
        "Description": description,
        "Content": {"Version": "2018-11-08", "Statements": statements, **content},
    }


MODELS = [model(f"rule {number}", text) for number, text in enumerate(AWKWARD)] + [
    model("wanted", "clashes"),
    model("no", "a logical ID that YAML takes for false"),
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with workspace.serve(EXAMPLE, tmp_path_factory.mktemp("import") / "state") as url:
        client = boto3.client("cloudcontrol", endpoint_url=url)
        for wanted in MODELS:
            event = client.create_resource(TypeName=submitting.TYPE, DesiredState=json.dumps(wanted))["ProgressEvent"]
            waiting = {"Delay": 0.02, "MaxAttempts": 3000}
            client.get_waiter("resource_request_success").wait(RequestToken=event["RequestToken"], WaiterConfig=waiting)
        yield url


@pytest.fixture
def run(served, account, tmp_path):
    def run(stack, *options, status=0, cloud_control=served, package=EXAMPLE.name):
        words = ["import", "-p", package, "--aws", "--stack", stack, "--out", tmp_path, *options]
        return workspace.run(*words, status=status, variables={"AWS_ENDPOINT_URL_CLOUDCONTROL": cloud_control})

    return run


@pytest.fixture
def stub():
    """Serves Cloud Control's protocol from a function of the operation and the request."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                response = answer(self.headers["X-Amz-Target"].split(".")[1], request)
                self.send_response_only(400 if "__type" in response else 200)
                self.end_headers()
                self.wfile.write(json.dumps(response).encode())

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def described(name, properties):
    return {"Identifier": name, "Properties": json.dumps(properties)}


def logical_ids(stack):
    resources = boto3.client("cloudformation").list_stack_resources(StackName=stack)["StackResourceSummaries"]
    return {resource["LogicalResourceId"] for resource in resources}


def lint(template, schema, folder):
    (folder / "schemas").mkdir()
    (folder / "schemas" / schema.name).write_text(schema.read_text())
    argv = ["cfn-lint", "--registry-schemas", folder / "schemas", "--template", template]
    result = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_files_are_what_aws_tools_take_and_nothing_is_executed_unasked(run, account, tmp_path):
    shown = run("rules")
    assert f"{account} in us-east-1" in shown.stderr
    assert "--execute" in shown.stderr
    assert len(shown.stdout.splitlines()) == len(MODELS)
    assert submitting.stacks()["rules"]["StackStatus"] == "REVIEW_IN_PROGRESS"

    template = tmp_path / "template.yaml"
    lint(template, EXAMPLE.schema, tmp_path)
    resources = cfn_yaml.load(str(template))["Resources"]
    assert {it["Properties"]["Name"]: it["Properties"] for it in resources.values()} == {
        it["Name"]: it for it in MODELS
    }
    assert resources["No"]["DeletionPolicy"] == "Retain"

    cloudformation, names = boto3.client("cloudformation"), {"StackName": "by-hand", "ChangeSetName": "import"}
    listed = json.loads((tmp_path / "resources-to-import.json").read_text())
    cloudformation.create_change_set(
        ChangeSetType="IMPORT", TemplateBody=template.read_text(), ResourcesToImport=listed, **names
    )
    assert len(cloudformation.describe_change_set(**names)["Changes"]) == len(MODELS)

    run("rules", "--execute")
    assert logical_ids("rules") == set(resources)


def test_the_example_template_passes_cfn_lint(tmp_path):
    lint(workspace.ROOT / "examples/approval-rules.yaml", EXAMPLE.schema, tmp_path)


def test_a_stack_keeps_what_it_has_and_no_resource_joins_two(run, tmp_path):
    boto3.client("cloudformation").create_stack(
        StackName="mixed",
        TemplateBody=EXISTING,
        Parameters=[{"ParameterKey": "Token", "ParameterValue": "kept"}],
        Capabilities=["CAPABILITY_IAM"],
        Tags=[{"Key": "team", "Value": "a"}],
    )
    submitting.wait("mixed", "CREATE_COMPLETE")
    run("mixed", "--id", "wanted", "--id", '{"Name": "rule 0"}', "--execute")
    stack = submitting.stacks()["mixed"]
    assert (stack["StackStatus"], stack["Tags"]) == ("IMPORT_COMPLETE", [{"Key": "team", "Value": "a"}])
    assert (tmp_path / "template.yaml").read_text().startswith(EXISTING)
    assert sorted(name[:6] for name in logical_ids("mixed")) == ["Rule0", "Wanted", "Wanted"]

    assert "nothing to import" in run("mixed", "--id", "wanted").stderr
    assert "already exists in the stack mixed" in run("other", "--id", "wanted", status=1).stderr
    assert "2 in the stack mixed" in run("other", "--execute").stderr
    assert len(logical_ids("other")) == len(MODELS) - 2


def test_pages_throttling_a_vanished_resource_and_long_templates(run, stub, tmp_path):
    long = {"DestinationReferences": [f"refs/heads/{number:0100}" for number in range(250)]}
    models = {name: model(name, "long", **long) | {"Id": name} for name in ("first", "second")}
    faults = [{"__type": "ThrottlingException"}]

    def answer(operation, request):
        if operation == "ListResources" and "NextToken" not in request:
            return {"ResourceDescriptions": [described("first", {}), described("gone", {})], "NextToken": "more"}
        if operation == "ListResources":
            return faults.pop() if faults else {"ResourceDescriptions": [described("second", {"Id": "second"})]}
        if found := models.get(request["Identifier"]):
            return {"ResourceDescription": described(found["Id"], found)}
        return {"__type": "ResourceNotFoundException"}

    url = stub(answer)
    refused = run("long", cloud_control=url, status=2).stderr
    assert "pass --bucket" in refused
    assert '"gone": it has gone' in refused
    assert not faults

    boto3.client("s3").create_bucket(Bucket="long-templates")
    run("long", "--bucket", "long-templates", "--execute", cloud_control=url)
    assert logical_ids("long") == {"First", "Second"}

    models |= {name: model(name, "long", **long) | {"Id": name} for name in map("more-{}".format, range(36))}
    ids = [f'--id={{"Id": "more-{number}"}}' for number in range(36)]
    fitting = int(re.search(r"--limit (\d+)", run("long", *ids, cloud_control=url, status=1).stderr)[1])

    boto3.client("cloudformation").create_stack(StackName=submitting.BUCKET_STACK, TemplateBody=SUBMITTED)
    submitting.wait(submitting.BUCKET_STACK, "CREATE_COMPLETE")
    assert "s3://submitted/" in run("long", *ids[:fitting], cloud_control=url).stderr
    assert 950_000 < (tmp_path / "template.yaml").stat().st_size <= 1_000_000


def test_a_secret_becomes_a_parameter_and_the_stacks_tags_stay_out(run, stub, tmp_path):
    boto3.client("cloudformation").create_stack(
        StackName="secrets",
        TemplateBody=json.dumps({"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}),
        Tags=[{"Key": "team", "Value": "a"}],
    )
    submitting.wait("secrets", "CREATE_COMPLETE")
    tags = [{"Key": key, "Value": "a"} for key in ("own", "team", "aws:cloudformation:stack-name")]
    found = described("/shop/key", {"Name": "/shop/key", "Version": 3, "Tags": tags})
    options = {"package": "secure-parameter", "cloud_control": stub(lambda *_: {"ResourceDescription": found})}
    assert "--parameter ShopKeyValue=" in run("secrets", "--id", "/shop/key", status=2, **options).stderr

    done = run("secrets", "--id", "/shop/key", "--parameter", "ShopKeyValue=s3cret-text", "--execute", **options)
    text = (tmp_path / "template.yaml").read_text()
    assert "s3cret-text" not in done.stdout + done.stderr + text
    template = cfn_yaml.loads(text)
    assert template["Parameters"]["ShopKeyValue"]["NoEcho"] is True
    properties = {"Name": "/shop/key", "Value": {"Ref": "ShopKeyValue"}, "Tags": tags[:1]}
    assert template["Resources"]["ShopKey"]["Properties"] == properties
    assert logical_ids("secrets") == {"Queue", "ShopKey"}
    lint(tmp_path / "template.yaml", workspace.Example("secure-parameter").schema, tmp_path)


def test_a_local_stack_never_invents_a_secret(ministack, tmp_path):
    def cfn(*words, status=0):
        options = ["-p", "secure-parameter", "--endpoint-url", ministack, "--state-dir", tmp_path]
        result = workspace.run(*words, *options, status=status)
        return result.stdout + result.stderr

    ssm, name, template = boto3.client("ssm", endpoint_url=ministack), "/imported/key", tmp_path / "template.yaml"
    ssm.put_parameter(Name=name, Value="s3cret-text", Type="SecureString", Description="before")
    assert "--parameter ImportedKeyValue=" in cfn("import", "--stack", "local", "--out", tmp_path, "--id", name)
    cfn("stack", "drift", "--stack", "local")

    template.write_text(template.read_text().replace("before", "after"))
    apply = ["stack", "apply", template, "--stack", "local"]
    assert "ImportedKeyValue" in cfn(*apply, status=2)
    assert "s3cret-text" not in cfn(*apply, "--parameter", "ImportedKeyValue=s3cret-text")
    assert ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"] == "s3cret-text"
    filters = [{"Key": "Name", "Values": [name]}]
    assert ssm.describe_parameters(ParameterFilters=filters)["Parameters"][0]["Description"] == "after"
