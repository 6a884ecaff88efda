"""`widget`'s Create on AWS's Python library, with models that recast and nest as its generated ones do."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import getmembers, isclass
from typing import Any, Optional, Self, Sequence

from cloudformation_cli_python_lib import Action, OperationStatus, ProgressEvent, Resource
from cloudformation_cli_python_lib.interface import BaseModel
from cloudformation_cli_python_lib.recast import recast_object

# The library reads the annotations, and knows only the generics of `typing` and quoted names that start with `_`.
# ruff: noqa: UP035, UP045


@dataclass
class Widget(BaseModel):
    Id: Optional[str]
    Name: Optional[str]
    Description: Optional[str]
    Count: Optional[int]
    Ratio: Optional[float]
    Enabled: Optional[bool]
    Config: Optional["_Config"]
    Ports: Optional[Sequence[int]]
    Tags: Optional[Sequence["_Tag"]]

    @classmethod
    def _deserialize(cls, json_data: Mapping[str, Any] | None) -> Self | None:
        if not json_data:
            return None
        recast_object(cls, json_data, dict(getmembers(sys.modules[__name__], isclass)))
        config = Config(**json_data["Config"] | {"Limits": Limits(**json_data["Config"]["Limits"])})
        nested: dict[str, Any] = {"Id": None, "Config": config, "Tags": [Tag(**tag) for tag in json_data["Tags"]]}
        return cls(**{**json_data, **nested})


@dataclass
class Config(BaseModel):
    Mode: Optional[str]
    Retries: Optional[int]
    Limits: Optional["_Limits"]


@dataclass
class Limits(BaseModel):
    Max: Optional[int]
    Strict: Optional[bool]


@dataclass
class Tag(BaseModel):
    Key: Optional[str]
    Value: Optional[str]


_Config = Config
_Limits = Limits
_Tag = Tag


def create(_session: object, request: Any, _context: Mapping[str, Any]) -> ProgressEvent:
    widget = request.desiredResourceState
    widget.Id = f"widget-{request.clientRequestToken}"
    return ProgressEvent(OperationStatus.SUCCESS, resourceModel=widget)


resource = Resource("Example::Test::Widget", Widget)
resource.handler(Action.CREATE)(create)
