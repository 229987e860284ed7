"""A model that calls one MCP tool and then finishes.

It speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini.
"""

import json
import re
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# Each API takes a request and a pattern for the tool's name, and gives a stream's events.
Api = Callable[[Json, str], list[Json]]


def first_match(names: list[str], wanted: str) -> str | None:
    return next((name for name in names if re.search(wanted, name)), None)


def anthropic(request: Json, wanted: str) -> list[Json]:
    used = [
        block["name"]
        for message in request["messages"]
        if isinstance(message["content"], list)
        for block in message["content"]
        if block["type"] == "tool_use"
    ]
    tool = first_match([tool["name"] for tool in request.get("tools", [])], wanted)
    arguments: Json = {}
    # Claude Code at first only names MCP tools. ToolSearch loads their definitions.
    named = sorted(set(re.findall(r"mcp__[\w-]+", json.dumps(request["messages"]))))
    if first_match(used, wanted):
        tool = None
    elif not tool and not used and first_match(named, wanted):
        tool = "ToolSearch"
        arguments = {"query": "select:" + ",".join(named), "max_results": len(named)}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "DONE"}
    if tool:
        block = {"type": "tool_use", "id": f"t{len(used)}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"m{len(used)}", "type": "message", "role": "assistant"}
    start = {**message, "model": request["model"], "content": [], "usage": usage}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(request: Json, wanted: str) -> list[Json]:
    names = [
        f"{namespace['name']}/{tool['name']}"
        for namespace in request.get("tools", [])
        if namespace["type"] == "namespace"
        for tool in namespace["tools"]
    ]
    tool = first_match(names, wanted)
    has_called = any(i.get("type") == "function_call_output" for i in request["input"])
    text = [{"type": "output_text", "text": "DONE"}]
    item: Json = {"type": "message", "id": "m", "role": "assistant", "content": text}
    if tool and not has_called:
        namespace, name = tool.split("/")
        call = {"namespace": namespace, "name": name, "arguments": "{}"}
        item = {"type": "function_call", "id": "f", "call_id": "c", **call}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def chat(request: Json, wanted: str) -> list[Json]:
    names = [tool["function"]["name"] for tool in request.get("tools", [])]
    tool = first_match(names, wanted)
    has_called = any(message["role"] == "tool" for message in request["messages"])
    delta: Json = {"role": "assistant", "content": "DONE"}
    reason = "stop"
    if tool and not has_called:
        function = {"name": tool, "arguments": "{}"}
        call = {"index": 0, "id": "c", "type": "function", "function": function}
        delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1}
    return [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
    ]


def gemini(request: Json, wanted: str) -> list[Json]:
    names = [
        function["name"]
        for group in request.get("tools", [])
        for function in group.get("functionDeclarations", [])
    ]
    tool = first_match(names, wanted)
    parts = [part for content in request["contents"] for part in content["parts"]]
    part: Json = {"text": "DONE"}
    if tool and not any("functionResponse" in part for part in parts):
        part = {"functionCall": {"name": tool, "args": {}}}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


APIS: dict[str, Api] = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":streamGenerateContent": gemini,
}


class MockModel(ThreadingHTTPServer):
    """`wanted` is a pattern for the tool to call. The first answer takes `think` seconds."""

    def __init__(self, port: int, wanted: str, think: float) -> None:
        super().__init__(("127.0.0.1", port), ModelHandler)
        self.wanted = wanted
        self.think = think
        # Each has the time `at`, and the `body`.
        self.requests: list[Json] = []


class ModelHandler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        if api is None:
            self.send_error(404)
            return
        request = json.loads(body)
        self.server.requests.append({"at": time.time(), "body": request})
        if len(self.server.requests) == 1:
            time.sleep(self.server.think)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in api(request, self.server.wanted):
            if "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        if api is chat:
            self.wfile.write(b"data: [DONE]\n\n")
