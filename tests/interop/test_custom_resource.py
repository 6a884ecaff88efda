"""The packaged approval-rule-template as a function in ministack, with CodeCommit's stand-in behind it."""

import json
import os
import subprocess
import uuid
from datetime import UTC, datetime, timedelta

import boto3
import pytest

import submitting
from submitting import FUNCTION_STACK, TABLE, TYPE, output, wait


@pytest.fixture
def codecommit(account):
    argv = [submitting.debug_binary("stand-ins"), "--port", "0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield boto3.client("codecommit", endpoint_url=server.stdout.readline().strip())
        finally:
            server.terminate()


@pytest.fixture
def token(packaged, codecommit):
    """Submits the function, and points it at the two servers."""
    (token,) = submitting.submit(packaged.example.name, packaged.bootstrap, "--custom-resource").stdout.splitlines()
    functions = boto3.client("lambda")
    variables = functions.get_function_configuration(FunctionName=token)["Environment"]["Variables"] | {
        "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"],
        "AWS_ENDPOINT_URL_CODECOMMIT": codecommit.meta.endpoint_url,
    }
    functions.update_function_configuration(FunctionName=token, Environment={"Variables": variables})
    functions.get_waiter("function_updated_v2").wait(
        FunctionName=token, WaiterConfig={"Delay": 0.1, "MaxAttempts": 600}
    )
    return token


@pytest.fixture
def model(packaged):
    return json.loads((packaged.example.inputs / "inputs_1_create.json").read_text())


def log_of(group):
    return "\n".join(it["message"] for it in boto3.client("logs").filter_log_events(logGroupName=group)["events"])


def test_a_stack_creates_renames_and_deletes_a_custom_resource(account, token, codecommit, model):
    cloudformation = boto3.client("cloudformation")

    def template(**changes):
        properties = model | changes | {"ServiceToken": token, "ServiceTimeout": 60}
        outputs = {"Id": {"Ref": "Rule"}, "Hash": {"Fn::GetAtt": ["Rule", "RuleContentSha256"]}}
        body = {
            "Resources": {"Rule": {"Type": "Custom::ApprovalRuleTemplate", "Properties": properties}},
            "Outputs": {name: {"Value": value} for name, value in outputs.items()},
        }
        return json.dumps(body)

    def names():
        return codecommit.list_approval_rule_templates()["approvalRuleTemplateNames"]

    stack = cloudformation.create_stack(StackName="rules", TemplateBody=template())["StackId"]
    wait(stack, "CREATE_COMPLETE")
    made = codecommit.get_approval_rule_template(approvalRuleTemplateName=model["Name"])["approvalRuleTemplate"]
    identifier = made["approvalRuleTemplateId"]
    assert (output("rules", "Id"), output("rules", "Hash")) == (identifier, made["ruleContentSha256"])

    cloudformation.update_stack(StackName=stack, TemplateBody=template(Name="renamed"))
    wait(stack, "UPDATE_COMPLETE")
    assert (names(), output("rules", "Id")) == (["renamed"], identifier)
    items = boto3.client("dynamodb").scan(TableName=TABLE)["Items"]
    # The only partition that the role allows.
    assert {item["pk"]["S"] for item in items} == {f"{TYPE}#{account}#us-east-1"}
    assert any(identifier in item["sk"]["S"] and "renamed" in json.dumps(item) for item in items), items

    # A second stack fails on the taken name, and its rollback spares the first one's template.
    cloudformation.create_stack(StackName="rival", TemplateBody=template(Name="renamed"))
    wait("rival", "ROLLBACK_COMPLETE")
    assert names() == ["renamed"]

    cloudformation.delete_stack(StackName=stack)
    wait(stack, "DELETE_COMPLETE")
    assert names() == []

    lines = log_of(output(FUNCTION_STACK, "LogGroup")).splitlines()
    for action in ("CREATE", "UPDATE", "DELETE"):
        assert any(action in line and identifier in line and "SUCCESS" in line for line in lines), lines


def test_a_registry_event_gets_its_logs_and_metrics_delivered(account, token):
    credentials = {"accessKeyId": account, "secretAccessKey": "not-for-the-log", "sessionToken": "nor-is-this"}
    missing = str(uuid.uuid4())
    data = {
        "resourceProperties": {"Id": missing},
        "callerCredentials": credentials,
        "providerCredentials": credentials,
        "providerLogGroupName": "provider-logs",
    }
    event = {"action": "READ", "awsAccountId": account, "region": "us-east-1", "bearerToken": "t", "requestData": data}
    answer = json.load(boto3.client("lambda").invoke(FunctionName=token, Payload=json.dumps(event))["Payload"])
    assert answer["errorCode"] == "NotFound"

    log = log_of("provider-logs")
    assert all(part in log for part in ("READ", missing, "NotFound")), log
    assert "not-for-the-log" not in log

    cloudwatch, now = boto3.client("cloudwatch"), datetime.now(UTC)
    namespace = "AWS/CloudFormation/Example/CodeCommit/ApprovalRuleTemplate"
    metrics = {it["MetricName"]: it for it in cloudwatch.list_metrics(Namespace=namespace)["Metrics"]}
    assert set(metrics) == {"HandlerInvocationCount", "HandlerInvocationDuration", "HandlerException"}
    assert {"Name": "HandlerErrorCode", "Value": "NotFound"} in metrics["HandlerException"]["Dimensions"]
    window = {"StartTime": now - timedelta(hours=1), "EndTime": now + timedelta(hours=1), "Period": 3600}
    counted = cloudwatch.get_metric_statistics(**metrics["HandlerInvocationCount"], **window, Statistics=["Sum"])
    assert [point["Sum"] for point in counted["Datapoints"]] == [1]
