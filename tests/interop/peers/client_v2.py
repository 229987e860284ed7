"""A client on mcp 2.x that calls tools of a peer and prints what they say.

Usage: client_v2.py legacy|auto (stdio COMMAND... | http URL | sse URL)
"""

import asyncio
import sys

from mcp import Client, StdioServerParameters
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.types import CallToolResult, ElicitResult, TextContent


def server(
    kind: str, target: str, *args: str
) -> StdioServerParameters | Transport | str:
    if kind == "stdio":
        return StdioServerParameters(command=target, args=list(args))
    return sse_client(target) if kind == "sse" else target


async def answer(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Ada"})


def show(result: CallToolResult) -> None:
    for block in result.content:
        if isinstance(block, TextContent):
            print(block.text)


async def main(mode: str, *to: str) -> None:
    async with Client(server(*to), mode=mode, elicitation_callback=answer) as client:
        show(await client.call_tool("echo", {"text": "héllo"}))
        show(await client.call_tool("ask"))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
