"""A model that calls the wanted MCP tools, one in each turn, and then finishes.

It speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini.
"""

import json
import re
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class Plan:
    """Which tools the model is to call, and which it has called."""

    def __init__(self, wanted: str) -> None:
        self.wanted = re.compile(wanted)
        self.called: list[str] = []

    def next_tool(self, names: list[str]) -> str | None:
        for name in names:
            if self.wanted.search(name) and name not in self.called:
                self.called.append(name)
                return name
        return None


def new_id() -> str:
    return f"id_{time.monotonic_ns()}"


# Each API takes a request, and gives the events of the response's stream.
Api = Callable[[Json, Plan], list[Json]]


def anthropic(request: Json, plan: Plan) -> list[Json]:
    tool = plan.next_tool([tool["name"] for tool in request.get("tools", [])])
    arguments: Json = {}
    # Claude Code at first only names MCP tools. ToolSearch loads their definitions.
    named = sorted(set(re.findall(r"mcp__[\w-]+", json.dumps(request["messages"]))))
    if not plan.called and any(plan.wanted.search(name) for name in named):
        tool = "ToolSearch"
        plan.called.append(tool)
        arguments = {"query": "select:" + ",".join(named), "max_results": len(named)}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "DONE"}
    if tool:
        block = {"type": "tool_use", "id": new_id(), "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": new_id(), "type": "message", "role": "assistant"}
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


def responses(request: Json, plan: Plan) -> list[Json]:
    names = [
        f"{namespace['name']}/{tool['name']}"
        for namespace in request.get("tools", [])
        if namespace["type"] == "namespace"
        for tool in namespace["tools"]
    ]
    tool = plan.next_tool(names)
    text = [{"type": "output_text", "text": "DONE"}]
    item: Json = {"type": "message", "id": "m", "role": "assistant", "content": text}
    if tool:
        namespace, name = tool.split("/")
        call = {"namespace": namespace, "name": name, "arguments": "{}"}
        item = {"type": "function_call", "id": new_id(), "call_id": new_id(), **call}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def chat(request: Json, plan: Plan) -> list[Json]:
    names = [tool["function"]["name"] for tool in request.get("tools", [])]
    tool = plan.next_tool(names)
    delta: Json = {"role": "assistant", "content": "DONE"}
    reason = "stop"
    if tool:
        function = {"name": tool, "arguments": "{}"}
        call = {"index": 0, "id": new_id(), "type": "function", "function": function}
        delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1}
    return [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
    ]


def gemini(request: Json, plan: Plan) -> list[Json]:
    names = [
        function["name"]
        for group in request.get("tools", [])
        for function in group.get("functionDeclarations", [])
    ]
    tool = plan.next_tool(names)
    part: Json = {"text": "DONE"}
    if tool:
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
    """`wanted` is a pattern for the tools to call. The first answer takes `think` seconds."""

    def __init__(self, port: int, wanted: str, think: float) -> None:
        super().__init__(("127.0.0.1", port), ModelHandler)
        self.plan = Plan(wanted)
        self.think = think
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
        self.server.requests.append(request)
        if len(self.server.requests) == 1:
            time.sleep(self.server.think)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in api(request, self.server.plan):
            if "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        if api is chat:
            self.wfile.write(b"data: [DONE]\n\n")
