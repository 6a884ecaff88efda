"""boto3 against the Cloud Control API of `cargo cfn serve`."""

import json
import socket
from contextlib import contextmanager, suppress

import boto3
import pytest
from botocore.exceptions import ClientError, WaiterError

import workspace

TEMPLATE = "Example::CodeCommit::ApprovalRuleTemplate"
PARAMETER = "Example::SSM::SecureParameter"


class Resources:
    def __init__(self, url, type_name):
        self.client = boto3.client("cloudcontrol", endpoint_url=url)
        self.type = {"TypeName": type_name}

    def finish(self, started, status="SUCCESS"):
        token = {"RequestToken": started["ProgressEvent"]["RequestToken"]}
        waiter = self.client.get_waiter("resource_request_success")
        with suppress(WaiterError):
            waiter.wait(**token, WaiterConfig={"Delay": 0.01, "MaxAttempts": 6000})
        event = self.client.get_resource_request_status(**token)["ProgressEvent"]
        assert event["OperationStatus"] == status, event
        return event

    def create(self, model, **more):
        return self.client.create_resource(**self.type, DesiredState=json.dumps(model), **more)

    def update(self, identifier, *patch):
        return self.client.update_resource(**self.type, Identifier=identifier, PatchDocument=json.dumps(patch))

    def delete(self, identifier):
        return self.client.delete_resource(**self.type, Identifier=identifier)

    def get(self, identifier):
        found = self.client.get_resource(**self.type, Identifier=identifier)
        return json.loads(found["ResourceDescription"]["Properties"])

    def pages(self):
        pages = self.client.get_paginator("list_resources").paginate(**self.type)
        return [[it["Identifier"] for it in page["ResourceDescriptions"]] for page in pages]


@pytest.fixture
def templates(tmp_path):
    with workspace.serve(workspace.Example("approval-rule-template"), tmp_path) as url:
        yield Resources(url, TEMPLATE)


@contextmanager
def refused(code, saying=""):
    with pytest.raises(ClientError) as raised:
        yield
    assert raised.value.response["Error"]["Code"] == f"{code}Exception"
    assert saying in str(raised.value)
    assert "hunter22" not in str(raised.value)


def template(name):
    statements = [{"Type": "Approvers", "NumberOfApprovalsNeeded": 1}]
    return {"Name": name, "Content": {"Version": "2018-11-08", "Statements": statements}}


def put(path, value):
    return {"op": "add", "path": path, "value": value}


def test_a_resource_lives_its_life(templates):
    created = templates.finish(templates.create(template("first")))
    identifier = created["Identifier"]
    assert json.loads(created["ResourceModel"])["Id"] == identifier
    assert templates.get('{"Name": "first"}') == templates.get(identifier)
    assert templates.pages() == [[identifier]]

    approvals = put("/Content/Statements/0/NumberOfApprovalsNeeded", 2)
    templates.finish(templates.update(identifier, put("/Name", "second"), approvals))
    model = templates.get(identifier)
    assert (model["Name"], model["Content"]["Statements"][0]["NumberOfApprovalsNeeded"]) == ("second", 2)

    taken = templates.finish(templates.create(template("second")), "FAILED")
    assert taken["ErrorCode"] == "AlreadyExists"
    assert "Identifier" not in taken

    templates.finish(templates.delete(identifier))
    assert templates.finish(templates.delete(identifier), "FAILED")["ErrorCode"] == "NotFound"
    with refused("ResourceNotFound"):
        templates.get(identifier)
    assert templates.pages() == [[]]

    paginator = templates.client.get_paginator("list_resource_requests")
    only = {"ResourceRequestStatusFilter": {"OperationStatuses": ["SUCCESS"]}, "PaginationConfig": {"PageSize": 2}}
    pages = [[it["Operation"] for it in page["ResourceRequestStatusSummaries"]] for page in paginator.paginate(**only)]
    assert pages == [["CREATE", "UPDATE"], ["DELETE"]]


def test_a_client_token_stands_for_one_request(templates):
    first, again = (templates.create(template("a"), ClientToken="once") for _ in range(2))
    assert templates.finish(first) == templates.finish(again)
    with refused("ClientTokenConflict"):
        templates.create(template("b"), ClientToken="once")
    assert len(templates.pages()[0]) == 1


def test_resources_are_listed_in_the_handlers_pages(templates):
    started = [templates.create(template(f"t{number}")) for number in range(110)]
    made = [templates.finish(it)["Identifier"] for it in started]
    pages = templates.pages()
    assert len(pages) > 1
    assert sorted(it for page in pages for it in page) == sorted(made)


def test_a_waiting_request_keeps_others_off_its_resource_and_can_be_cancelled(tmp_path):
    # Until this socket closes, the first request waits for its service.
    silent = socket.create_server(("127.0.0.1", 0))
    endpoint = f"--endpoint-url=http://127.0.0.1:{silent.getsockname()[1]}"
    with silent, workspace.serve(workspace.Example("approval-rule-template"), tmp_path, endpoint) as url:
        templates = Resources(url, TEMPLATE)
        stuck, queued = templates.delete("one"), templates.delete("other")
        with refused("ConcurrentOperation"):
            templates.delete("one")
        token = queued["ProgressEvent"]["RequestToken"]
        templates.client.cancel_resource_request(RequestToken=token)
        silent.close()
        templates.finish(stuck, "FAILED")
        templates.finish(queued, "CANCEL_COMPLETE")
        with refused("ConcurrentModification"):
            templates.client.cancel_resource_request(RequestToken=token)


def test_a_wrong_call_is_refused_and_changes_nothing(templates):
    identifier = templates.finish(templates.create(template("a")))["Identifier"]
    before = templates.get(identifier)
    doubling = [{"op": "copy", "from": "/Content", "path": f"/Content/{number}"} for number in range(60)]
    deepening = [put("/T", {}), {"op": "move", "from": "/Content", "path": "/T/C"}]
    deepening = [*deepening, {"op": "move", "from": "/T", "path": "/Content"}] * 1000
    for patch, saying in [
        ([put("/Id", "other")], "/Id is read-only"),
        ([put("/Name", "b"), {"op": "test", "path": "/Name", "value": "hunter22"}], "operation 1"),
        ([{"op": "remove", "path": "/Content"}], "/Content is required"),
        ([{"op": "hunter22"}], "not a JSON Patch"),
        (doubling, "too large"),
        (deepening, "too deeply nested"),
    ]:
        with refused("InvalidRequest", saying):
            templates.update(identifier, *patch)
    with refused("InvalidRequest", "not a JSON object"):
        templates.create("hunter22")
    with refused("InvalidRequest", "not an identifier"):
        templates.delete('{"Name": "a", "Description": "b"}')
    with refused("TypeNotFound", TEMPLATE):
        templates.client.list_resources(TypeName="AWS::S3::Bucket")
    with refused("InvalidRequest", "ClientToken"):
        templates.create(template("b"), ClientToken="under_score")
    with refused("InvalidRequest", "MaxResults"):
        templates.client.list_resources(TypeName=TEMPLATE, MaxResults=101)
    with refused("InvalidRequest", "MaxResults"):
        templates.client.list_resource_requests(MaxResults=101)
    with refused("InvalidRequest", "OperationStatuses"):
        templates.client.list_resource_requests(ResourceRequestStatusFilter={"OperationStatuses": ["SUCCEEDED"]})
    with refused("RequestTokenNotFound"):
        templates.client.get_resource_request_status(RequestToken="unknown")
    assert templates.get(identifier) == before


def test_a_secret_goes_in_and_never_comes_out(tmp_path):
    with workspace.serve(workspace.Example("secure-parameter"), tmp_path) as url:
        parameters = Resources(url, PARAMETER)
        events = [parameters.finish(parameters.create({"Name": "key", "Value": "hunter22"}))]
        with refused("InvalidRequest", "/Value is required"):
            parameters.update("key", put("/Description", "d"))
        with refused("NotUpdatable", "/Name"):
            parameters.update("key", put("/Name", "other"), put("/Value", "hunter22"))
        events.append(parameters.finish(parameters.update("key", put("/Value", "hunter22-new"))))
        assert parameters.get("key")["Version"] == 2
        assert "hunter22" not in str([events, parameters.get("key")])
