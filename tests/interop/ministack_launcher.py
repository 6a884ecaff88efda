"""Starts ministack with two things that an import needs and that it lacks."""

from typing import Any

from ministack.app import main
from ministack.services import cloudformation
from ministack.services.cloudformation import handlers, provisioners

describe_by_name = handlers._ACTION_HANDLERS["DescribeStackResources"]


def describe_stack_resources(request: dict[str, list[str]]) -> Any:
    """Also finds a stack by a resource's physical ID, as the API reference says."""
    for stack in cloudformation._stacks.values():
        held = ([resource.get("PhysicalResourceId")] for resource in stack.get("_resources", {}).values())
        if request.get("PhysicalResourceId", []) in held:
            return describe_by_name({"StackName": [stack["StackId"]]})
    return describe_by_name(request)


if __name__ == "__main__":
    handlers._ACTION_HANDLERS["DescribeStackResources"] = describe_stack_resources
    # As if these were registered. Its own rules for an import then apply, but it calls no handler.
    for type_name in ("Example::CodeCommit::ApprovalRuleTemplate", "Example::SSM::SecureParameter"):
        provisioners._RESOURCE_HANDLERS[type_name] = {"import": lambda identifier: (*identifier.values(), {})}
    main()
