"""A client on mcp 2.x that makes one call for each fault, and prints how each ends.

Usage: faulted_v2.py legacy|auto FAULT,FAULT... (stdio COMMAND... | http URL | sse URL)
"""

import asyncio
import sys

from client_v2 import server
from mcp import Client, MCPError
from mcp.types import TextContent


async def call(client: Client, fault: str) -> str:
    limit = 1.5 if fault in ("drop", "cancel", "cut") else 60
    try:
        if fault == "cancel":
            result = await client.call_tool("slow", {"seconds": 600}, limit)
        else:
            result = await client.call_tool("echo", {"text": f"meet-{fault}"}, limit)
    except MCPError as error:
        return f"failed: {error}"
    block = result.content[0]
    return block.text if isinstance(block, TextContent) else block.type


async def main(mode: str, faults: str, *to: str) -> None:
    try:
        async with Client(server(*to), mode=mode) as client:
            for fault in faults.split(","):
                print(await call(client, fault), flush=True)
    except ExceptionGroup as errors:
        # A connection that breaks before the response's head ends the whole session.
        print(f"failed: {errors!r}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
