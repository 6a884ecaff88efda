"""ministack on loopback, without Docker."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import workspace

START_SECONDS = 120
LAUNCHER = Path(__file__).with_name("ministack_launcher.py")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def await_port(port: int, server: subprocess.Popen[bytes]) -> None:
    """Returns once `server` listens on `port`."""
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"{server.args!r} does not listen on port {port}")


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Runs ministack, which keeps its files and `ministack.log` in `folder`, and gives its URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        # These would listen on ports of their own.
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        # Without Docker, functions run as child processes.
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
        "TMPDIR": str(folder),
    }
    environment = workspace.without_an_account(url) | settings
    with (
        (folder / "ministack.log").open("wb") as log,
        subprocess.Popen(
            [sys.executable, LAUNCHER], cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        ) as server,
    ):
        try:
            await_port(port, server)
            yield url
        finally:
            # The process group that was started above: the server and its functions.
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
