"""`secure-parameter` against moto."""

import json
import subprocess
import time
import uuid

import boto3
import pytest

import workspace
from ministack_server import await_port, free_port

EXAMPLE = workspace.Example("secure-parameter")
PARAMETER = {"Name": "/shop/key", "Value": "first-secret"}


# moto is slow, so these are the parts of the sweep in which the mark and the lag matter most.
SWEPT = ["create_lagging", "create_taken", "create_custom", "update_rollback_lagging", "delete_lagging"]


@pytest.mark.parametrize("flags", [[], *(["--crash", "--case", f"inputs_1::{part}"] for part in SWEPT)])
def test_our_own_suites_pass(flags):
    result = subprocess.run(["cargo", "cfn", "test", "-p", EXAMPLE.name, *flags], cwd=workspace.ROOT, check=False)
    assert result.returncode == 0


@pytest.fixture
def moto_url():
    port = free_port()
    with subprocess.Popen(["moto_server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            await_port(port, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def operate(moto_url, tmp_path):
    """Follows an operation to its model. Every event is delivered twice."""
    with workspace.serve(EXAMPLE, tmp_path / "state", "--endpoint-url", moto_url) as url:
        function = boto3.client("lambda", endpoint_url=url)

        def run(action, model, **data):
            credentials = {"accessKeyId": "dummy-key-id", "secretAccessKey": "dummy-secret-key"}
            request = data | {"resourceProperties": model, "callerCredentials": credentials}
            event = {"action": action, "bearerToken": str(uuid.uuid4()), "region": "us-east-1", "requestData": request}
            for _ in range(10):
                for _ in range(2):
                    answer = json.load(function.invoke(FunctionName="any", Payload=json.dumps(event))["Payload"])
                if answer["status"] != "IN_PROGRESS":
                    break
                event["callbackContext"] = answer["callbackContext"]
                time.sleep(answer["callbackDelaySeconds"])
            assert answer["status"] == "SUCCESS", answer
            return answer["resourceModel"]

        yield run


def test_only_a_real_change_makes_a_version(operate, moto_url):
    previous = PARAMETER
    assert operate("CREATE", previous)["Version"] == 1
    for change, version in [
        ({}, 1),
        ({"Description": "", "KeyId": "alias/aws/ssm"}, 1),
        ({"Tags": [{"Key": "a", "Value": "1"}]}, 1),
        ({"Description": "why"}, 2),
        ({}, 3),
        ({"Value": "second-secret"}, 4),
    ]:
        model = operate("UPDATE", PARAMETER | change, previousResourceProperties=previous)
        assert (model["Version"], "Value" in model) == (version, False), change
        previous = PARAMETER | change
    stored = boto3.client("ssm", endpoint_url=moto_url).get_parameter(Name="/shop/key", WithDecryption=True)
    assert stored["Parameter"]["Value"] == "second-secret"


def test_stack_tags_are_applied_under_the_resources_own_and_others_are_spared(operate, moto_url):
    ssm = boto3.client("ssm", endpoint_url=moto_url)
    target = {"ResourceType": "Parameter", "ResourceId": "/shop/key"}

    def applied():
        tags = {tag["Key"]: tag["Value"] for tag in ssm.list_tags_for_resource(**target)["TagList"]}
        assert tags.pop("cfn-owner")
        return tags

    model, stack = PARAMETER | {"Tags": [{"Key": "b", "Value": "2"}]}, {"a": "1", "b": "1"}
    assert operate("CREATE", model, stackTags=stack)["Tags"] == model["Tags"]
    assert applied() == {"a": "1", "b": "2"}

    ssm.add_tags_to_resource(**target, Tags=[{"Key": "theirs", "Value": "3"}])
    updated = operate(
        "UPDATE", PARAMETER, previousResourceProperties=model, previousStackTags=stack, stackTags={"b": "1"}
    )
    assert "Tags" not in updated
    assert applied() == {"b": "1", "theirs": "3"}


def test_a_plain_parameter_of_the_same_name_is_left_alone(operate, moto_url):
    ssm = boto3.client("ssm", endpoint_url=moto_url)
    ssm.put_parameter(Name="/shop/key", Value="theirs", Type="String")
    for action, code in [("CREATE", "AlreadyExists"), ("READ", "NotFound"), ("DELETE", "NotFound")]:
        with pytest.raises(AssertionError, match=code):
            operate(action, PARAMETER)
    assert ssm.get_parameter(Name="/shop/key")["Parameter"]["Value"] == "theirs"


@pytest.fixture
def deliver(moto_url, tmp_path):
    """Delivers one event of a stack, and returns the answer."""
    with workspace.serve(EXAMPLE, tmp_path / "state", "--endpoint-url", moto_url) as url:
        function = boto3.client("lambda", endpoint_url=url)

        def run(stack, action, model, **fields):
            credentials = {"accessKeyId": "dummy-key-id", "secretAccessKey": "dummy-secret-key"}
            request = {"logicalResourceId": "It", "resourceProperties": model, "callerCredentials": credentials}
            stack_id = f"arn:aws:cloudformation:us-east-1:123456789012:stack/{stack}/1"
            event = {"action": action, "bearerToken": stack + action, "region": "us-east-1", "stackId": stack_id}
            payload = json.dumps(event | fields | {"requestData": request})
            return json.load(function.invoke(FunctionName="any", Payload=payload)["Payload"])

        yield run


def stored_value(moto_url):
    ssm = boto3.client("ssm", endpoint_url=moto_url)
    return ssm.get_parameter(Name="/shop/key", WithDecryption=True)["Parameter"]["Value"]


def test_of_two_stacks_that_want_one_name_the_second_is_refused(deliver, moto_url):
    first = deliver("first", "CREATE", PARAMETER)
    second = deliver("second", "CREATE", PARAMETER | {"Value": "second-secret"})
    assert (first["status"], second["errorCode"], stored_value(moto_url)) == (
        "SUCCESS",
        "AlreadyExists",
        "first-secret",
    )


def test_the_rollback_of_a_refused_create_spares_a_strangers_parameter(deliver, moto_url):
    boto3.client("ssm", endpoint_url=moto_url).put_parameter(Name="/shop/key", Value="theirs", Type="SecureString")
    assert deliver("shop", "CREATE", PARAMETER)["errorCode"] == "AlreadyExists"
    answer = deliver("shop", "DELETE", PARAMETER, rollback=True)
    while answer["status"] == "IN_PROGRESS":
        time.sleep(answer["callbackDelaySeconds"])
        answer = deliver("shop", "DELETE", PARAMETER, rollback=True, callbackContext=answer["callbackContext"])
    assert (answer["errorCode"], stored_value(moto_url)) == ("NotFound", "theirs")
