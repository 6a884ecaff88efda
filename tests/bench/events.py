"""The benchmark's Create events, and the right answers to them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


def envelope(action: str, type_name: str, model: Json) -> bytes:
    """An event from a stack, for a type that was registered without a log role."""
    account, region = "123456789012", "us-east-1"
    credentials = {part: f"not-a-real-{part}" for part in ("accessKeyId", "secretAccessKey", "sessionToken")}
    event = {
        "action": action,
        "awsAccountId": account,
        "bearerToken": "benchmark",
        "callbackContext": None,
        "region": region,
        "resourceType": type_name,
        "resourceTypeVersion": "00000001",
        "stackId": f"arn:aws:cloudformation:{region}:{account}:stack/b/1",
        "requestData": {"callerCredentials": credentials, "logicalResourceId": "Thing", "resourceProperties": model},
    }
    return json.dumps(event, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Workload:
    """A Create of a widget, whose size is set by its number of tags."""

    label: str
    tags: int
    calls_per_batch: int

    def model(self, scalar: Callable[[float], object]) -> Json:
        """The widget, with each number and boolean passed through `scalar`."""
        limits = {"Max": scalar(10), "Strict": scalar(False)}
        return {
            "Name": "widget",
            "Description": "A widget to be timed",
            "Count": scalar(42),
            "Ratio": scalar(1.5),
            "Enabled": scalar(True),
            "Config": {"Mode": "fast", "Retries": scalar(3), "Limits": limits},
            "Ports": [scalar(port) for port in (80, 443, 8080)],
            "Tags": [{"Key": f"tag-{n:05}", "Value": f"{n:05}".ljust(36, "v")} for n in range(self.tags)],
        }

    def event(self) -> bytes:
        """The event as a stack sends it: every scalar is a string."""
        return envelope("CREATE", "Example::Test::Widget", self.model(json.dumps))

    def is_echoed_by(self, answer: Json) -> bool:
        """Whether this is the floor's answer: the properties as they were sent."""
        return answer == self.model(json.dumps)

    def is_created_by(self, answer: Json) -> bool:
        """Whether this is the widget's answer: SUCCESS, and the model in native types with an ID."""
        model = dict(answer.get("resourceModel", {}))
        identifier = model.pop("Id", None)
        return answer.get("status") == "SUCCESS" and bool(identifier) and model == self.model(lambda native: native)


SMALL = Workload("1 KB", tags=12, calls_per_batch=500)
LARGE = Workload("250 KB", tags=3730, calls_per_batch=20)
