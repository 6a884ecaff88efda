"""A cold Read by ID of `approval-rule-template`, against services that answer at once."""

import datetime
import ipaddress
import json
import re
import ssl
import time
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from events import Json, envelope
from function import BenchmarkError, Function

ID = "00000000-0000-4000-8000-000000000000"
TARGET = re.compile(rb"x-amz-target: *\w+\.(\w+)", re.IGNORECASE)
CONTENT = {"Version": "2018-11-08", "Statements": [{"Type": "Approvers", "NumberOfApprovalsNeeded": 2}]}
TEMPLATE = {
    "approvalRuleTemplateId": ID,
    "approvalRuleTemplateName": "reviews",
    "approvalRuleTemplateContent": json.dumps(CONTENT),
}


class ColdRead:
    """Plays DynamoDB and CodeCommit for one template."""

    def __init__(self, binary: Path, tls: ssl.SSLContext | None = None, trust: dict[str, str] | None = None) -> None:
        self._binary, self._tls, self._trust = binary, tls, trust or {}
        self._event = envelope("READ", "Example::CodeCommit::ApprovalRuleTemplate", {"Id": ID})
        self._answers: dict[str, Json] = {
            "GetItem": {},
            "PutItem": {},
            "ListApprovalRuleTemplates": {"approvalRuleTemplateNames": ["reviews"]},
            "GetApprovalRuleTemplate": {"approvalRuleTemplate": TEMPLATE},
        }
        self._calls: list[str] = []
        # The first Read searches, and writes the record that the others find.
        self._read()

    def sample(self) -> int:
        """Nanoseconds from spawning the process to its answer."""
        self._calls.clear()
        elapsed = self._read()
        if self._calls != ["GetItem", "GetApprovalRuleTemplate"]:
            raise BenchmarkError(f"a Read by ID called {self._calls}")
        return elapsed

    def _read(self) -> int:
        with Function(self._binary, variables=self._trust, aws=self._answer, tls=self._tls) as function:
            answer = function.invoke(self._event)
            elapsed = time.perf_counter_ns() - function.spawned_ns
        if json.loads(answer).get("resourceModel") != {"Id": ID, "Name": "reviews", "Content": CONTENT}:
            raise BenchmarkError(f"a Read by ID gave {answer!r}")
        return elapsed

    def _answer(self, head: bytes, body: bytes) -> bytes:
        [operation] = (found.decode() for found in TARGET.findall(head))
        self._calls.append(operation)
        if operation == "PutItem":
            self._answers["GetItem"] = {"Item": json.loads(body)["Item"]}
        return json.dumps(self._answers[operation]).encode()


def over_tls(binary: Path, folder: Path) -> tuple[ColdRead, ColdRead]:
    """One that trusts only the server's certificate, and one that has it last among this machine's roots."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Benchmark"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    system = ssl.get_default_verify_paths()
    bundle = system.cafile or f"{system.capath}/ca-certificates.crt"
    files = {"server": private + certificate, "one": certificate, "all": Path(bundle).read_bytes() + certificate}
    for file, content in files.items():
        (folder / file).write_bytes(content)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(folder / "server")
    server.num_tickets = 0
    everything = {"SSL_CERT_FILE": str(folder / "all"), "SSL_CERT_DIR": system.capath or ""}
    return ColdRead(binary, server, {"SSL_CERT_FILE": str(folder / "one")}), ColdRead(binary, server, everything)
