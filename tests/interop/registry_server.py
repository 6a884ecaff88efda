"""Serves the registry's stand-in over CloudFormation's query protocol, and passes all else on to ministack."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import cache, partial
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import boto3
import botocore.session
from botocore.exceptions import ClientError

from registry_stand_in import Registry, RegistryError, Request

NAMESPACE = "http://cloudformation.amazonaws.com/doc/2010-05-15/"
# These describe one connection, not the message.
PER_HOP = {"connection", "content-length", "expect", "keep-alive", "transfer-encoding"}


@cache
def model() -> Any:
    return botocore.session.get_session().get_service_model("cloudformation")


def check(shape: Any, request: Request) -> None:
    """Refuses what botocore's model of the action does not allow."""
    faults = [f"{name} is required" for name in shape.required_members if name not in request]
    for path, value in request.items():
        member = shape
        for name in path.split("."):
            member = member.members[name]
        rules, size = member.metadata, int(value) if member.type_name == "integer" else len(value)
        is_allowed = rules.get("min", size) <= size <= rules.get("max", size) and value in rules.get("enum", [value])
        if not is_allowed or not re.fullmatch(rules.get("pattern", "(?s).*"), value):
            faults.append(f"{path} does not meet {rules}")
    if faults:
        raise RegistryError("; ".join(faults), "ValidationError")


def xml(value: Any) -> str:
    match value:
        case dict():
            return "".join(f"<{name}>{xml(it)}</{name}>" for name, it in value.items() if it is not None)
        case list():
            return "".join(xml({"member": it}) for it in value)
        case bool():
            return str(value).lower()
        case datetime():
            return value.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return escape(value)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, registry: Registry, upstream: str, *args: Any) -> None:
        self.registry, self.upstream = registry, upstream
        # Some tests kill the client.
        with suppress(ConnectionError):
            super().__init__(*args)

    def route(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        scope = re.search(r"/([^/]+)/cloudformation/aws4_request", self.headers.get("Authorization", ""))
        request = dict(parse_qsl(body.decode(), keep_blank_values=True)) if scope else {}
        if scope and request.get("Action") in self.registry.actions:
            self.act(scope[1], request)
        elif request.get("Action") in self.registry.retried:
            self.pass_on(body)
            self.refuse(RegistryError("A client request token already exists", "TokenAlreadyExistsException"))
        else:
            self.answer(*self.pass_on(body))

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = route

    def act(self, region: str, request: Request) -> None:
        action = request.pop("Action")
        del request["Version"]
        try:
            check(model().operation_model(action).input_shape, request)
            result = self.registry.call(action, region, request)
        except RegistryError as error:
            self.refuse(error)
        else:
            self.answer_xml(HTTPStatus.OK, f"{action}Response", {f"{action}Result": result})

    def refuse(self, error: RegistryError) -> None:
        status = HTTPStatus.NOT_FOUND if error.code == "TypeNotFoundException" else HTTPStatus.BAD_REQUEST
        content = {"Error": {"Type": "Sender", "Code": error.code, "Message": str(error)}}
        self.answer_xml(status, "ErrorResponse", content)

    def answer_xml(self, status: int, root: str, content: dict[str, Any]) -> None:
        body = f'<{root} xmlns="{NAMESPACE}">{xml(content)}</{root}>'.encode()
        self.answer(status, [("Content-Type", "text/xml")], body, str(len(body)))

    def pass_on(self, body: bytes) -> tuple[int, list[tuple[str, str]], bytes, str]:
        headers = {name: value for name, value in self.headers.items() if name.lower() not in PER_HOP}
        with closing(HTTPConnection(urlsplit(self.upstream).netloc)) as connection:
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            body = response.read()
        # The answer to HEAD has a length and no body.
        return response.status, response.getheaders(), body, response.getheader("Content-Length", str(len(body)))

    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes, length: str) -> None:
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in PER_HOP:
                self.send_header(name, value)
        self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve(ministack_url: str) -> Iterator[Registry]:
    """An empty registry, on a free port."""

    def fetch(region: str, url: str) -> bytes:
        bucket, _, key = url.removeprefix("s3://").partition("/")
        # ministack takes a key ID of 12 digits for the account.
        s3 = boto3.client(
            "s3", region, endpoint_url=ministack_url, aws_access_key_id=registry.account, aws_secret_access_key="dummy"
        )
        try:
            return bytes(s3.get_object(Bucket=bucket, Key=key)["Body"].read())
        except ClientError as error:
            raise OSError(f"Cannot fetch {url}: {error}") from error

    registry = Registry(boto3.client("sts", endpoint_url=ministack_url).get_caller_identity()["Account"], fetch)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, registry, ministack_url)) as server:
        registry.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield registry
        finally:
            server.shutdown()
