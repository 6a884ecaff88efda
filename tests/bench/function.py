"""Hosts one Lambda binary on loopback and reads its use of CPU and memory. Linux only.

The Runtime API is spoken on bare sockets, because the host's own time counts in a cold start and flatters the ratio.
"""

import ctypes
import re
import select
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

PATIENCE_SECONDS = 30
TLS_HANDSHAKE = b"\x16"
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class BenchmarkError(Exception):
    """No figure can be given."""


class Function:
    """A running binary. Leaving the `with` block ends it.

    `aws` answers the head and body of each AWS call, which comes over `tls` if that is given.
    """

    def __init__(
        self,
        binary: Path,
        *arguments: str,
        variables: Mapping[str, str] | None = None,
        aws: Callable[[bytes, bytes], bytes] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._name, self._aws, self._tls = binary.name, aws, tls
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections: list[socket.socket] = []
        self._waiting: socket.socket | None = None
        address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        environment = {
            "AWS_LAMBDA_RUNTIME_API": address,
            "AWS_LAMBDA_FUNCTION_NAME": self._name,
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"{'https' if tls else 'http'}://{address}",
            **(variables or {}),
        }
        self.spawned_ns = time.perf_counter_ns()
        self._process = subprocess.Popen(
            [binary, *arguments], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        for connection in (self._listener, *self._connections):
            connection.close()

    def invoke(self, event: bytes) -> bytes:
        """Hands over one event and returns the answer."""
        deadline_ms = time.time_ns() // 1_000_000 + 60_000
        head = (
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"
            b"Lambda-Runtime-Aws-Request-Id: request\r\nLambda-Runtime-Deadline-Ms: %d\r\n\r\n"
        )
        self._await_poll().sendall(head % (len(event), deadline_ms) + event)
        self._waiting = None
        connection, answer = self._expect(b"POST /2018-06-01/runtime/invocation/request/response ")
        connection.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
        return answer

    def cpu_ns(self) -> int:
        """User and system time so far, of all threads, read once the process is idle."""
        self._await_poll()
        # The kernel books a running thread's time only at a tick or when it goes to sleep.
        time.sleep(0.005)
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self._process.pid, ctypes.byref(clock)):
            raise BenchmarkError(f"cannot read the CPU clock of {self._name}")
        return time.clock_gettime_ns(clock.value)

    def peak_rss_bytes(self) -> int:
        """The most memory that was ever resident. Unlike `ru_maxrss`, this leaves out the parent's before `exec`."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def _await_poll(self) -> socket.socket:
        if self._waiting is None:
            self._waiting, _ = self._expect(b"GET /2018-06-01/runtime/invocation/next ")
        return self._waiting

    def _expect(self, request_line: bytes) -> tuple[socket.socket, bytes]:
        while True:
            connection, head, body = self._next_request()
            if head.startswith(request_line):
                return connection, body
            if not (self._aws and head.startswith(b"POST / ")):
                raise BenchmarkError(f"{self._name} sent an unexpected request: {head[:600]!r}")
            answer = self._aws(head, body)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(answer), answer))

    def _next_request(self) -> tuple[socket.socket, bytes, bytes]:
        connection, received = self._next_to_speak()
        while (end := received.find(b"\r\n\r\n")) < 0:
            received += self._receive(connection)
        length = CONTENT_LENGTH.search(received, 0, end)
        start = end + 4
        while length and len(received) < start + int(length[1]):
            received += self._receive(connection)
        return connection, bytes(received[:end]), bytes(received[start:])

    def _next_to_speak(self) -> tuple[socket.socket, bytearray]:
        while True:
            ready, _, _ = select.select([self._listener, *self._connections], [], [], PATIENCE_SECONDS)
            if not ready:
                raise BenchmarkError(f"{self._name} is silent (exit status: {self._process.poll()})")
            if ready[0] is self._listener:
                self._connections.append(self._accept())
            elif data := ready[0].recv(65536):
                return ready[0], bytearray(data)
            else:
                self._connections.remove(ready[0])
                ready[0].close()

    def _accept(self) -> socket.socket:
        connection = self._listener.accept()[0]
        if self._tls and connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
            return self._tls.wrap_socket(connection, server_side=True)
        return connection

    def _receive(self, connection: socket.socket) -> bytes:
        if data := connection.recv(65536):
            return data
        raise BenchmarkError(f"{self._name} hung up in the middle of a request")
