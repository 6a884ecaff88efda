"""The CloudFormation registry's actions, as botocore's model documents them. `registry_server` puts them on HTTP.

The model does not say how long tokens last or how errors are worded, so nothing may rely on either.
"""

import io
import json
import uuid
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import RLock
from typing import Any

Request = dict[str, str]
Result = dict[str, Any]

CAP = 50
# Small, so that a caller who does not page is found out.
PAGE = 7


class RegistryError(Exception):
    def __init__(self, message: str, code: str = "CFNRegistryException") -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Version:
    id: str
    schema: str
    request: Request
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    is_live: bool = True


@dataclass
class Registration:
    request: Request
    status: str = "IN_PROGRESS"
    description: str = "Checking the package"
    version: Version | None = None
    was_seen: bool = False


@dataclass
class ResourceType:
    """One type in one region."""

    versions: list[Version] = field(default_factory=list)
    default: str | None = None
    registrations: dict[str, Registration] = field(default_factory=dict)
    client_tokens: dict[str, str] = field(default_factory=dict)
    configuration: Any = None

    @property
    def live(self) -> list[str]:
        return [version.id for version in self.versions if version.is_live]

    def add(self, schema: str, request: Request) -> Version:
        version = Version(f"{len(self.versions) + 1:08}", schema, request)
        self.versions.append(version)
        self.default = self.default or version.id
        return version

    def find(self, request: Request) -> Version:
        wanted = request.get("VersionId", self.default)
        for version in self.versions:
            if version.id == wanted:
                return version
        raise RegistryError(f"{request['TypeName']} or that version of it is not registered", "TypeNotFoundException")

    def find_live(self, request: Request) -> Version:
        version = self.find(request)
        if not version.is_live:
            raise RegistryError(f"Version {version.id} is deprecated")
        return version


class Registry:
    """A registration is IN_PROGRESS when first asked about, and ends when asked again."""

    def __init__(self, account: str, fetch: Callable[[str, str], bytes]) -> None:
        self.account = account
        self.fetch = fetch
        # Where it is served.
        self.url = ""
        self.types: defaultdict[tuple[str, str], ResourceType] = defaultdict(ResourceType)
        # Every action that was asked for, in order.
        self.calls: list[str] = []
        # The next registration to end fails with this reason.
        self.fail_next: str | None = None
        # Runs after each action and before its answer, which a RegistryError replaces.
        self.after: Callable[[str], None] = lambda action: None
        # These stack actions take effect, and are answered as a client's retry is: their token has been used.
        self.retried: set[str] = set()
        self.lock = RLock()
        self.actions: dict[str, Callable[[str, Request], Result]] = {
            "RegisterType": self.register_type,
            "DescribeTypeRegistration": self.describe_type_registration,
            "ListTypeRegistrations": self.list_type_registrations,
            "DescribeType": self.describe_type,
            "ListTypeVersions": self.list_type_versions,
            "SetTypeDefaultVersion": self.set_type_default_version,
            "DeregisterType": self.deregister_type,
            "SetTypeConfiguration": self.set_type_configuration,
        }

    def call(self, action: str, region: str, request: Request) -> Result:
        with self.lock:
            self.calls.append(action)
            result = self.actions[action](region, request)
            self.after(action)
            return result

    def type(self, name: str, region: str = "us-east-1") -> ResourceType:
        return self.types[region, name]

    def named(self, region: str, request: Request) -> ResourceType:
        if request.get("Type") != "RESOURCE" or "TypeName" not in request:
            raise RegistryError("This stand-in needs Type=RESOURCE and a TypeName")
        return self.type(request["TypeName"], region)

    def arn(self, region: str, name: str, *version: str) -> str:
        path = "/".join([name.replace("::", "-"), *version])
        return f"arn:aws:cloudformation:{region}:{self.account}:type/resource/{path}"

    def register_type(self, region: str, request: Request) -> Result:
        kind = self.named(region, request)
        client_token = request.get("ClientRequestToken", str(uuid.uuid4()))
        if token := kind.client_tokens.get(client_token):
            if kind.registrations[token].request != request:
                raise RegistryError("That ClientRequestToken came with other parameters before")
            return {"RegistrationToken": token}
        if len(kind.live) >= CAP:
            raise RegistryError("The type has as many versions as it may have")
        token = kind.client_tokens[client_token] = str(uuid.uuid4())
        kind.registrations[token] = Registration(request)
        return {"RegistrationToken": token}

    def describe_type_registration(self, region: str, request: Request) -> Result:
        for (home, name), kind in self.types.items():
            if home == region and (registration := kind.registrations.get(request["RegistrationToken"])):
                if registration.status == "IN_PROGRESS" and registration.was_seen:
                    self.finish(region, kind, registration)
                registration.was_seen = True
                result = {"ProgressStatus": registration.status, "Description": registration.description}
                if registration.version:
                    result["TypeArn"] = self.arn(region, name)
                    result["TypeVersionArn"] = self.arn(region, name, registration.version.id)
                return result
        raise RegistryError("There is no such registration")

    def finish(self, region: str, kind: ResourceType, registration: Registration) -> None:
        request = registration.request
        planned, self.fail_next = self.fail_next, None
        try:
            if planned:
                raise ValueError(planned)
            schema = checked_schema(self.fetch(region, request["SchemaHandlerPackage"]), request["TypeName"])
        except (ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
            registration.status, registration.description = "FAILED", str(error)
        else:
            registration.status, registration.description = "COMPLETE", "Registered"
            registration.version = kind.add(schema, request)

    def list_type_registrations(self, region: str, request: Request) -> Result:
        wanted = request.get("RegistrationStatusFilter", "IN_PROGRESS")
        tokens = [token for token, it in self.named(region, request).registrations.items() if it.status == wanted]
        return page("RegistrationTokenList", tokens, request)

    def summary(self, region: str, request: Request, version: Version) -> Result:
        return {
            "Type": "RESOURCE",
            "TypeName": request["TypeName"],
            "Arn": self.arn(region, request["TypeName"], version.id),
            "IsDefaultVersion": version.id == self.named(region, request).default,
            "TimeCreated": version.created,
        }

    def describe_type(self, region: str, request: Request) -> Result:
        kind = self.named(region, request)
        version = kind.find(request)
        prefix = "LoggingConfig."
        logging = {key.removeprefix(prefix): it for key, it in version.request.items() if key.startswith(prefix)}
        return self.summary(region, request, version) | {
            "DefaultVersionId": kind.default,
            "Schema": version.schema,
            "DeprecatedStatus": "LIVE" if version.is_live else "DEPRECATED",
            "Visibility": "PRIVATE",
            "ExecutionRoleArn": version.request.get("ExecutionRoleArn"),
            "LoggingConfig": logging or None,
        }

    def list_type_versions(self, region: str, request: Request) -> Result:
        kind = self.named(region, request)
        if not kind.versions:
            raise RegistryError(f"{request['TypeName']} is not registered")
        is_live = request.get("DeprecatedStatus", "LIVE") == "LIVE"
        # No order is documented, so this one is of no use to a caller.
        chosen = sorted((it for it in kind.versions if it.is_live == is_live), key=lambda it: it.id[::-1])
        summaries = [self.summary(region, request, it) | {"VersionId": it.id} for it in chosen]
        return page("TypeVersionSummaries", summaries, request)

    def set_type_default_version(self, region: str, request: Request) -> Result:
        kind = self.named(region, request)
        kind.default = kind.find_live(request).id
        return {}

    def deregister_type(self, region: str, request: Request) -> Result:
        kind = self.named(region, request)
        version = kind.find_live(request)
        if version.id == kind.default:
            if len(kind.live) > 1:
                raise RegistryError(f"Version {version.id} is the default, and there are others")
            kind.default = None
        version.is_live = False
        return {}

    def set_type_configuration(self, region: str, request: Request) -> Result:
        kind = self.named(region, request)
        wanted = json.loads(kind.find(request).schema).get("typeConfiguration")
        if "ConfigurationAlias" not in request:
            raise RegistryError("A resource type's configuration needs an alias")
        configuration = json.loads(request["Configuration"])
        if wanted is None or not configuration.keys() <= wanted.get("properties", {}).keys():
            raise RegistryError(f"The default version's schema does not allow {request['Configuration']}")
        kind.configuration = configuration
        arn = self.arn(region, request["TypeName"], request["ConfigurationAlias"])
        return {"ConfigurationArn": arn.replace(":type/", ":type-configuration/")}


def page(name: str, items: Sequence[Any], request: Request) -> Result:
    start = int(request.get("NextToken", 0))
    end = start + min(PAGE, int(request.get("MaxResults", PAGE)))
    return {name: list(items[start:end]), "NextToken": str(end) if end < len(items) else None}


def checked_schema(package: bytes, type_name: str) -> str:
    """The schema of a package that has all that a `provided` runtime needs."""
    with zipfile.ZipFile(io.BytesIO(package)) as outer, zipfile.ZipFile(io.BytesIO(outer.read("handler.zip"))) as inner:
        text = outer.read("schema.json").decode()
        schema, project = json.loads(text), json.loads(outer.read(".rpdk-config"))
        demands = {
            "the type's name in both files": schema["typeName"] == project["typeName"] == type_name,
            "protocol 2.0.0": project["settings"]["protocolVersion"] == "2.0.0",
            "a provided runtime": project["runtime"].startswith("provided"),
            "an executable bootstrap": inner.getinfo("bootstrap").external_attr >> 16 & 0o555 == 0o555,
            "an ELF bootstrap": inner.read("bootstrap").startswith(b"\x7fELF"),
            "configuration-schema.json exactly if it has a typeConfiguration": (
                ("typeConfiguration" in schema) == ("configuration-schema.json" in outer.namelist())
            ),
        }
    if unmet := [demand for demand, is_met in demands.items() if not is_met]:
        raise ValueError(f"The package lacks {', '.join(unmet)}")
    return text
