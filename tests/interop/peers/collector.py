"""Reads OTLP with the official definitions, and prints each request's spans as JSON.

With a file it reads OTLP/JSON lines. Without, it is an OTLP/HTTP endpoint on loopback, which
rejects one span of whatever is sent to /picky.
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

ID_LENGTHS = {"traceId": {16}, "spanId": {8}, "parentSpanId": {0, 8}}


def with_base64_ids(members: dict[str, Any]) -> dict[str, Any]:
    """OTLP/JSON differs from protobuf's JSON mapping in that its ids are hex."""
    for key in ID_LENGTHS.keys() & members.keys():
        raw = bytes.fromhex(members[key])
        assert len(raw) in ID_LENGTHS[key], members
        members[key] = base64.b64encode(raw).decode()
    return members


def show(request: ExportTraceServiceRequest) -> None:
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that OTLP does not define"
    print(json.dumps(json_format.MessageToDict(request)), flush=True)


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        assert self.headers["content-type"] == "application/x-protobuf"
        body = self.rfile.read(int(self.headers["content-length"]))
        show(ExportTraceServiceRequest.FromString(body))
        response = ExportTraceServiceResponse()
        if self.path == "/picky":
            response.partial_success.rejected_spans = 1
            response.partial_success.error_message = "too old"
        self.send_response(200)
        self.send_header("content-type", "application/x-protobuf")
        self.end_headers()
        self.wfile.write(response.SerializeToString())


def main() -> None:
    if len(sys.argv) > 1:
        for line in Path(sys.argv[1]).read_bytes().splitlines():
            members = json.loads(line, object_hook=with_base64_ids)
            show(json_format.ParseDict(members, ExportTraceServiceRequest()))
        return
    server = HTTPServer(("127.0.0.1", 0), Endpoint)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
