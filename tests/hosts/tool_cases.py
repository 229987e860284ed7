"""A stdio MCP server with tools and results that hosts treat differently.

Usage: tool_cases.py NAME, where NAME is a key of SERVERS and the server's name in the host's
config. A host may refuse a whole list for one tool, so each such tool has a server of its own.
"""

import json
import sys
from typing import Any

Json = dict[str, Any]

STRING: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def record(required: tuple[str, ...] = (), **properties: object) -> Json:
    schema: Json = {"type": "object", "properties": properties}
    return schema | {"required": list(required)} if required else schema


def tool(name: str, schema: Json | None = None, **members: object) -> Json:
    input_schema = record() if schema is None else schema
    return {
        "name": name,
        "description": f"The tool {name}",
        "inputSchema": input_schema,
    } | members


def union(keyword: str, *branches: Json) -> Json:
    return {"type": "object", keyword: list(branches)}


A = record(("a",), a=STRING)
B = record(("b",), b=STRING)
WIDE: Json = {
    "type": "object",
    "properties": {f"property_{n}": STRING for n in range(220)},
}

NAMES = [
    *(
        tool(name)
        for name in ["with-dash", "a.b", "a_b", "c d", "c/d", "e:f", "naïve", "x😀"]
    ),
    *(tool(f"n{length}_".ljust(length, "x")) for length in (55, 56, 118, 119)),
    *(tool("y" * 40 + middle + "y" * 40) for middle in "AB"),
    tool("twice"),
    tool("twice", description="The second"),
    tool("long", description="w" * 16_385),
    tool("loaded", description="w" * 4_097, _meta={"anthropic/alwaysLoad": True}),
    tool("unicode", description="a\u200bb \ufb01 …"),
    tool("for_apps", _meta={"ui": {"visibility": ["app"]}}),
]

SCHEMAS = [
    tool("any_of", union("anyOf", A, B)),
    tool("all_of", union("allOf", A, B)),
    tool("one_of", union("oneOf", *(record(("k",), k={"const": k}) for k in "xy"))),
    tool(
        "references",
        union("anyOf", {"$ref": "#/$defs/A"}, B) | {"$defs": {"A": A, "B": B}},
    ),
    tool("brackets", {"type": "object", "properties": {"ids[]": STRING}}),
    tool("tuple", record(pair={"type": "array", "items": [STRING, INTEGER]})),
    tool("wrong_type", record(p={"type": "str"})),
    tool("old_wrong_type", record(p={"type": "str"}) | {"$schema": DRAFT_7}),
    tool(
        "limits",
        record(n={"minimum": 1}, c={"const": 3}, v={"description": "Anything"}),
    ),
    tool("nullable", record(s={"type": ["string", "null"]})),
    tool("no_items", record(values={"type": "array"})),
    tool("no_properties", {"type": "object"}),
    tool("open", {"type": "object", "additionalProperties": STRING}),
    tool("described", record(a=STRING | {"description": "d" * 4_930})),
    tool("defined", record(p={"$ref": "#/$defs/P"}) | {"$defs": {"P": WIDE}}),
    tool("deep", record(a=record(b=record(c=WIDE)))),
]

# Each limit of a host, and a length just over it.
RESULT_LENGTHS = [11_964, 11_968, 39_959, 39_960, 50_000, 50_001, 51_200, 51_201]

# The pages of each server's list.
SERVERS: dict[str, list[list[Json]]] = {
    "nam": [NAMES],
    "schemas": [SCHEMAS],
    "Two-Pages": [[tool("first")], [tool("second")]],
    "bare": [[tool("good"), tool("untyped", {"anyOf": [A, B]})]],
    "boolean": [[tool("good"), tool("anything", record(value=True))]],
    "output": [[tool("good"), tool("rows", outputSchema={"type": "array"})]],
    "results": [[tool(f"result_{length}") for length in RESULT_LENGTHS]],
}


def result_text(tool_name: str) -> str:
    """The text that a tool of the server `results` returns."""
    length = int(tool_name.rpartition("_")[2])
    return f"{length}:".ljust(length, "r")


def answer(pages: list[list[Json]], method: str, params: Json) -> Json:
    if method == "initialize":
        info = {"name": "tool-cases", "version": "1"}
        version = params["protocolVersion"]
        hello = {
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
        return {"result": hello}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        cursor = {"nextCursor": str(page + 1)} if page + 1 < len(pages) else {}
        return {"result": {"tools": pages[page], **cursor}}
    if method == "tools/call":
        return {
            "result": {
                "content": [{"type": "text", "text": result_text(params["name"])}]
            }
        }
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main() -> None:
    pages = SERVERS[sys.argv[1]]
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message and "method" in message:
            body = answer(pages, message["method"], message.get("params") or {})
            print(
                json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True
            )


if __name__ == "__main__":
    main()
