"""A resource type on AWS's Python library. Notes are files in $NOTES_DIR, and each change takes a callback."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from cloudformation_cli_python_lib import Action, HandlerErrorCode, OperationStatus, ProgressEvent, Resource
from cloudformation_cli_python_lib.interface import BaseModel

FOLDER = Path(os.environ["NOTES_DIR"])
# A fault that AWS's own suite cannot see, since it hands Read the whole model.
READS_ITS_INPUT = "NOTES_READ_ECHOES" in os.environ


@dataclass
class Note(BaseModel):
    Id: str | None
    Text: str | None
    Priority: int | None

    @classmethod
    def _deserialize(cls, json_data: Mapping[str, Any] | None) -> Self | None:
        if json_data is None:
            return None
        priority = json_data.get("Priority")
        return cls(json_data.get("Id"), json_data.get("Text"), None if priority is None else int(priority))


resource = Resource("Example::Test::Note", Note)


def file_of(note: Note) -> Path:
    return FOLDER / hashlib.sha256((note.Id or "").encode()).hexdigest()


def load(file: Path) -> Note:
    return Note(**json.loads(file.read_text()))


def missing() -> ProgressEvent:
    return ProgressEvent.failed(HandlerErrorCode.NotFound, "there is no such note")


def save(note: Note, context: Mapping[str, Any]) -> ProgressEvent:
    if context:
        return ProgressEvent(OperationStatus.SUCCESS, resourceModel=note)
    file_of(note).write_text(json.dumps(asdict(note)))
    return ProgressEvent(
        OperationStatus.IN_PROGRESS, resourceModel=note, callbackContext={"saved": "yes"}, callbackDelaySeconds=1
    )


def create(_session: object, request: Any, context: Mapping[str, Any]) -> ProgressEvent:
    note = request.desiredResourceState
    if note.Text is None:
        return ProgressEvent.failed(HandlerErrorCode.InvalidRequest, "Text is required")
    note.Id = hashlib.sha256(request.clientRequestToken.encode()).hexdigest()[:16]
    return save(note, context)


def read(_session: object, request: Any, _context: Mapping[str, Any]) -> ProgressEvent:
    note = request.desiredResourceState
    if not file_of(note).exists():
        return missing()
    return ProgressEvent(OperationStatus.SUCCESS, resourceModel=note if READS_ITS_INPUT else load(file_of(note)))


def update(_session: object, request: Any, context: Mapping[str, Any]) -> ProgressEvent:
    note = request.desiredResourceState
    return save(note, context) if file_of(note).exists() else missing()


def delete(_session: object, request: Any, _context: Mapping[str, Any]) -> ProgressEvent:
    file = file_of(request.desiredResourceState)
    if not file.exists():
        return missing()
    file.unlink()
    return ProgressEvent(OperationStatus.SUCCESS)


def list_all(_session: object, _request: Any, _context: Mapping[str, Any]) -> ProgressEvent:
    return ProgressEvent(OperationStatus.SUCCESS, resourceModels=[load(file) for file in FOLDER.iterdir()])


resource.handler(Action.CREATE)(create)
resource.handler(Action.READ)(read)
resource.handler(Action.UPDATE)(update)
resource.handler(Action.DELETE)(delete)
resource.handler(Action.LIST)(list_all)
