"""The examples, and `cargo cfn` run on them."""

import json
import os
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[2]
# Long enough for a first build.
START_SECONDS = 20 * 60
STOP_SECONDS = 10


@dataclass(frozen=True)
class Example:
    """A package under examples/."""

    name: str

    @property
    def inputs(self) -> Path:
        return ROOT / "examples" / self.name / "inputs"

    @property
    def schema(self) -> Path:
        """A package is named after the last part of its type's name, and so is its schema file."""
        pattern = f"*-{self.name.replace('-', '')}.json"
        found = list((ROOT / "schemas").glob(pattern))
        if len(found) != 1:
            raise LookupError(f"expected one schemas/{pattern}, found {len(found)}")
        return found[0]


@dataclass(frozen=True)
class Packaged:
    """What `cargo cfn package` made of an example."""

    example: Example
    registry_zip: Path
    function_zip: Path
    bootstrap: Path


EXAMPLES = [Example(manifest.parent.name) for manifest in sorted(ROOT.glob("examples/*/Cargo.toml"))]


def without_an_account(endpoint_url: str) -> dict[str, str]:
    """This process's environment, with AWS settings that lead only to `endpoint_url`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    direct = {name: f"127.0.0.1,{os.environ.get(name, '')}" for name in ("no_proxy", "NO_PROXY")}
    dummies = {
        "AWS_ACCESS_KEY_ID": "dummy-key-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
        "AWS_SESSION_TOKEN": "dummy-session-token",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint_url,
    }
    return kept | direct | dummies


@cache
def cli() -> Path:
    """The `cargo-cfn` binary, for use outside the checkout. CARGO_CFN names one that is already built."""
    if built := os.environ.get("CARGO_CFN"):
        return ROOT / built
    build = ["cargo", "build", "--package", "cargo-cfn", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def run(
    *arguments: str | Path, status: int = 0, answer: str = "", variables: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs `cargo cfn` in the checkout with `answer` as its input. It must exit with `status`."""
    environment = os.environ | (variables or {})
    ran = subprocess.run(
        [cli(), *arguments], cwd=ROOT, env=environment, input=answer, capture_output=True, text=True, timeout=300
    )
    assert ran.returncode == status, ran.stderr
    return ran


def package(example: Example, folder: Path, binary: str | None) -> Packaged:
    """Runs `cargo cfn package` and unpacks the result in `folder`. A relative `binary` starts at the checkout."""
    registry_zip = folder / "registry.zip"
    options = ["--binary", binary] if binary else []
    command = [str(cli()), "package", "-p", example.name, "--output", str(registry_zip), *options]
    subprocess.run(command, cwd=ROOT, timeout=START_SECONDS, check=True)
    with ZipFile(registry_zip) as outer:
        function_zip = Path(outer.extract("handler.zip", folder))
    with ZipFile(function_zip) as inner:
        bootstrap = Path(inner.extract("bootstrap", folder))
        bootstrap.chmod(inner.getinfo("bootstrap").external_attr >> 16)
    return Packaged(example, registry_zip, function_zip, bootstrap)


@contextmanager
def serve(example: Example, state_dir: Path, *options: str) -> Iterator[str]:
    """Runs `cargo cfn serve` and gives its URL."""
    command = [str(cli()), "serve", "-p", example.name, "--port", "0", "--state-dir", str(state_dir), *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, start_new_session=True) as server:
        try:
            assert server.stdout is not None
            if not select.select([server.stdout], [], [], START_SECONDS)[0]:
                raise TimeoutError(f"cargo cfn serve printed no URL in {START_SECONDS} s")
            url = server.stdout.readline().strip()
            if not url.startswith("http://127.0.0.1:"):
                raise RuntimeError(f"cargo cfn serve printed {url!r}, not a loopback URL; see its standard error")
            yield url
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(STOP_SECONDS)
            # Whatever is left of the process group that was started above, such as an interrupted build.
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
