"""The examples, and `cargo cfn` run on them."""

import os
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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


EXAMPLES = [Example(manifest.parent.name) for manifest in sorted(ROOT.glob("examples/*/Cargo.toml"))]


@contextmanager
def serve(example: Example, state_dir: Path) -> Iterator[str]:
    """Runs `cargo cfn serve` and gives the URL of its Lambda Invoke API."""
    command = ["cargo", "cfn", "serve", "-p", example.name, "--port", "0", "--state-dir", str(state_dir)]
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
