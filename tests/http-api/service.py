"""A stand-in for the webhook service of docs/http-api.md. Arguments: a port, and a folder for its state."""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlparse

PAGE_SIZE = 2
FILE = Path(sys.argv[2]) / "hooks.json"
STATE = json.loads(FILE.read_text()) if FILE.exists() else {"hooks": {}, "keys": {}}


class Api(BaseHTTPRequestHandler):
    def answer(self, body: dict[str, str]) -> tuple[int, Any]:
        if self.headers["Authorization"] != "Bearer not/a/real/bearer/token":
            return 401, {"error": "unknown token"}
        url, hooks = urlparse(self.path), STATE["hooks"]
        hook_id = url.path.removeprefix("/hooks").lstrip("/")
        if self.command == "POST":
            new_id = f"wh_{uuid.uuid4().hex}"
            hook_id = STATE["keys"].setdefault(self.headers["Idempotency-Key"], new_id)
            hook = {"id": hook_id, "url": body["url"]}
            if hook_id == new_id:
                hooks[hook_id] = hook
            return 201, hook
        if not hook_id:
            after = parse_qs(url.query).get("after", [""])[0]
            ids = sorted(it for it in hooks if it > after)
            last = ids[PAGE_SIZE - 1] if len(ids) > PAGE_SIZE else None
            return 200, {"items": [hooks[it] for it in ids[:PAGE_SIZE]], "next": last}
        if hook_id not in hooks:
            return 404, {"error": "no such hook"}
        if self.command == "PUT":
            hooks[hook_id]["url"] = body["url"]
        return 200, hooks.pop(hook_id) if self.command == "DELETE" else hooks[hook_id]

    def do_GET(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.answer(json.loads(sent or "{}"))
        FILE.write_text(json.dumps(STATE))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_PUT = do_DELETE = do_GET


HTTPServer(("127.0.0.1", int(sys.argv[1])), Api).serve_forever()
