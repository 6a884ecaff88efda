"""Times each example's handlers, each `cargo cfn` command and a new project. See docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CLI = ROOT / "target/debug/cargo-cfn"
EXAMPLES = ["approval-rule-template", "assignment-group", "secure-parameter"]
Json = dict[str, Any]


def seconds(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def run(*words: str | Path, cwd: Path = ROOT) -> float:
    """Seconds from the start of a process to its end."""
    start = time.monotonic()
    ran = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"{words}: {ran.stdout[-1000:]}{ran.stderr[-2000:]}")
    return time.monotonic() - start


def schema_of(package: str) -> Path:
    [path] = (ROOT / "schemas").glob(f"*-{package.replace('-', '')}.json")
    return path


def sample(package: str, action: str) -> Json:
    text = (ROOT / f"examples/{package}/inputs/inputs_1_{action}.json").read_text()
    model: Json = json.loads(text.replace("{{partition}}", "aws").replace("{{account}}", "123456789012"))
    return model


@contextmanager
def serving(package: str, state: Path) -> Iterator[Callable[..., Json]]:
    """Gives a function that makes one Cloud Control call, and waits for the request that it starts."""
    type_name = json.loads(schema_of(package).read_text())["typeName"]
    command = [str(CLI), "serve", "-p", package, "--port", "0", "--state-dir", str(state)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout is not None
        url, opener = server.stdout.readline().strip(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(operation: str, **members: str) -> Json:
            body = json.dumps({"TypeName": type_name, **members}).encode()
            request = urllib.request.Request(url, body, {"x-amz-target": f"CloudApiService.{operation}"})
            answer: Json = json.load(opener.open(request))
            return answer

        def finish(operation: str, **members: str) -> Json:
            answer = call(operation, **members)
            while (event := answer.get("ProgressEvent")) and event["OperationStatus"] != "SUCCESS":
                if event["OperationStatus"] != "IN_PROGRESS":
                    sys.exit(f"{operation}: {event}")
                time.sleep(0.001)
                answer = call("GetResourceRequestStatus", RequestToken=event["RequestToken"])
            return answer

        try:
            yield finish
        finally:
            server.terminate()


def life(package: str, call: Callable[..., Json]) -> dict[str, float]:
    made: Json = {}
    desired = json.dumps(sample(package, "create"))
    create = seconds(lambda: made.update(call("CreateResource", DesiredState=desired)["ProgressEvent"]))
    patch = json.dumps([{"op": "add", "path": f"/{key}", "value": it} for key, it in sample(package, "update").items()])
    return {
        "Create": create,
        "Read": seconds(lambda: call("GetResource", Identifier=made["Identifier"])),
        "Update": seconds(lambda: call("UpdateResource", Identifier=made["Identifier"], PatchDocument=patch)),
        "List": seconds(lambda: call("ListResources")),
        "Delete": seconds(lambda: call("DeleteResource", Identifier=made["Identifier"])),
    }


def handlers(folder: Path) -> None:
    for package in EXAMPLES:
        with serving(package, folder / package) as call:
            life(package, call)  # Starts the handler's process, and warms the service.
            print(package, *(f"{action} {it * 1e3:.0f} ms" for action, it in life(package, call).items()), sep=", ")


def commands_on(count: int, folder: Path) -> dict[str, float]:
    """With `count` templates in the service, and a schema of twice as many properties."""
    package, state, out = EXAMPLES[0], folder / "state", folder / "out"
    with serving(package, state) as call:
        for number in range(count):
            call("CreateResource", DesiredState=json.dumps(sample(package, "create") | {"Name": f"t{number}"}))
    document = json.loads(schema_of(package).read_text())
    document["properties"] |= {f"P{n}": {"type": "string", "pattern": f"^[a-z]{{{n},}}$"} for n in range(2 * count)}
    schema = folder / "schema.json"
    schema.write_text(json.dumps(document))
    stored: list[str | Path] = ["-p", package, "--state-dir", state]
    stack: list[str | Path] = ["--stack", "bench", *stored]
    lines: dict[str, list[str | Path]] = {
        "lint": ["lint", schema, "--against", schema],
        "generate": ["generate", schema],
        "new --schema": ["new", folder / "project", "--schema", schema],
        "invoke LIST": ["invoke", "LIST", *stored],
        "context list": ["context", "list", *stored],
        "context export": ["context", "export", *stored],
        "import": ["import", "--out", out, *stack],
        "stack plan": ["stack", "plan", out / "template.yaml", *stack],
        "stack drift": ["stack", "drift", *stack],
        "stack show": ["stack", "show", *stack],
    }
    return {name: run(CLI, *words) for name, words in lines.items()}


def commands(folder: Path) -> None:
    small, large = (commands_on(count, Path(tempfile.mkdtemp(dir=folder))) for count in (2, 200))
    for name in small:
        print(f"{name}: {small[name]:.2f} s small, {large[name]:.2f} s large")
    for package in EXAMPLES:
        times = {name: run(CLI, *name.split(), "-p", package) for name in ("schema", "docs", "test", "test --crash")}
        print(package, *(f"{name} {it:.1f} s" for name, it in times.items()), sep=", ", flush=True)


def projects(folder: Path) -> None:
    for name, options in {"plain": [], "with-context": ["--context"]}.items():
        project = folder / name
        run(CLI, "new", project, "--type-name", "Acme::Storage::Volume", *options)
        shutil.copy(ROOT / "Cargo.lock", project)
        first = run("cargo", "test", cwd=project)
        with (project / "src/handlers.rs").open("a") as handlers:
            handlers.write("// An edit.\n")
        print(f"{name}: first `cargo test` {first:.0f} s, after an edit {run('cargo', 'test', cwd=project):.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (handlers, commands, projects)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parts[parser.parse_args().part]
    # A new project must build from nothing.
    os.environ.pop("CARGO_TARGET_DIR", None)
    with tempfile.TemporaryDirectory() as folder:
        part(Path(folder))


if __name__ == "__main__":
    main()
