"""An MCP server that is slow or silent on request. It speaks the legacy era."""

import argparse
import json
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Message = dict[str, Any]
Send = Callable[[Message], None]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, help="serve HTTP, not stdio")
parser.add_argument("--stream", action="store_true", help="send HTTP headers at once")
parser.add_argument("--delay", type=float, default=0, help="seconds until the start")
parser.add_argument("--work", type=int, default=0, help="seconds for each call")
parser.add_argument("--progress", action="store_true", help="report each second")
parser.add_argument("--ignore", action="append", default=[], metavar="METHOD")
parser.add_argument("--modern", action="store_true", help="accept server/discover")
options = parser.parse_args()

INFO = {"name": "test-server", "version": "1"}
CAPABILITIES: Message = {"tools": {}}
MODERN_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
TOOLS = [{"name": "work", "description": "Works", "inputSchema": {"type": "object"}}]


def work(params: Message, send: Send) -> Message:
    token = params.get("_meta", {}).get("progressToken")
    for second in range(options.work):
        time.sleep(1)
        if options.progress and token is not None:
            progress = {"progressToken": token, "progress": second + 1}
            send({"method": "notifications/progress", "params": progress})
    return {"content": [{"type": "text", "text": "the work is done"}]}


def handle(request: Message, send: Send) -> None:
    method, params = request.get("method"), request.get("params", {})
    if "id" not in request or method is None or method in options.ignore:
        return
    result: Message
    if method == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": CAPABILITIES,
            "serverInfo": INFO,
        }
    elif method == "server/discover" and options.modern:
        result = {
            "supportedVersions": ["2026-07-28"],
            "capabilities": CAPABILITIES,
            **MODERN_FIELDS,
        }
    elif method == "tools/list":
        result = {"tools": TOOLS, **(MODERN_FIELDS if options.modern else {})}
    elif method == "tools/call":
        result = work(params, send)
    elif method == "ping":
        result = {}
    else:
        error = {"code": -32601, "message": "Method not found"}
        send({"id": request["id"], "error": error})
        return
    send({"id": request["id"], "result": result})


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def serve_stdio() -> None:
    def send(message: Message) -> None:
        sys.stdout.buffer.write(encode(message) + b"\n")
        sys.stdout.buffer.flush()

    for line in sys.stdin:
        request = json.loads(line)
        if request.get("method") == "tools/call":
            threading.Thread(target=handle, args=(request, send), daemon=True).start()
        else:
            handle(request, send)


class HttpHandler(BaseHTTPRequestHandler):
    def send_head(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()

    def send_event(self, message: Message) -> None:
        self.wfile.write(b"data: " + encode(message) + b"\n\n")

    def do_GET(self) -> None:
        self.send_head(405 if self.path == "/mcp" else 404, "text/plain")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "id" not in request or "method" not in request:
            self.send_head(202, "text/plain")
        elif options.stream:
            self.send_head(200, "text/event-stream")
            handle(request, self.send_event)
        else:
            messages: list[Message] = []
            handle(request, messages.append)
            self.send_head(200, "application/json")
            self.wfile.write(encode(messages[-1]))


time.sleep(options.delay)
if options.port:
    ThreadingHTTPServer(("127.0.0.1", options.port), HttpHandler).serve_forever()
else:
    serve_stdio()
