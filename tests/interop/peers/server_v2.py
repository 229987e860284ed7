"""A peer on mcp 2.x that serves both eras. Usage: server_v2.py [stdio|http|sse]"""

import socket
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import (
    AcceptedElicitation,
    Context,
    Elicit,
    ElicitationResult,
    MCPServer,
    Resolve,
)
from pydantic import BaseModel
from starlette.applications import Starlette

server = MCPServer("peer-py2", version="1.0.0", log_level="WARNING")


@server.tool()
def echo(text: str) -> str:
    """Return the text."""
    return text


@server.tool()
async def slow(seconds: float, ctx: Context) -> str:
    """Wait, reporting progress."""
    print("slow: started", file=sys.stderr, flush=True)
    total = round(seconds * 10)
    try:
        for step in range(1, total + 1):
            await anyio.sleep(0.1)
            await ctx.report_progress(step, total)
    except anyio.get_cancelled_exc_class():
        print("slow: cancelled", file=sys.stderr, flush=True)
        raise
    return "done"


class Person(BaseModel):
    name: str


def who() -> Elicit[Person]:
    return Elicit("What is your name?", Person)


# A resolver elicits in whichever way the negotiated era requires.
@server.tool()
def ask(answer: Annotated[ElicitationResult[Person], Resolve(who)]) -> str:
    """Ask for a name."""
    if isinstance(answer, AcceptedElicitation):
        return f"hi {answer.data.name}"
    return "declined"


@server.resource("note://hello")
def hello() -> str:
    """A note."""
    return "hello"


@server.prompt()
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}!"


def serve(app: Starlette, path: str) -> None:
    # The socket already listens, so early connections queue until uvicorn is up.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    match sys.argv[1:]:
        case [] | ["stdio"]:
            server.run()
        case ["http"]:
            serve(server.streamable_http_app(), "/mcp")
        case ["sse"]:
            serve(server.sse_app(), "/sse")
        case _:
            sys.exit("usage: server_v2.py [stdio|http|sse]")
