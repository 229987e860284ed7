"""A legacy peer on mcp 1.2.0 to 1.9.4. Usage: server_v1.py [stdio|http|sse]"""

import logging
import sys
from typing import Any

import anyio
from mcp.server.fastmcp import Context, FastMCP

server = FastMCP("peer-py1", host="127.0.0.1", port=0)


@server.tool()
def echo(text: str) -> str:
    """Return the text."""
    return text


# FastMCP injects only a bare Context, which is generic in 1.9 but not in 1.2.0.
@server.tool()
async def slow(seconds: float, ctx: Context) -> str:  # type: ignore[type-arg, unused-ignore]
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


@server.resource("note://hello")
def hello() -> str:
    """A note."""
    return "hello"


@server.prompt()
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}!"


# The type of transport names differs between the versions, hence Any.
def serve(transport: Any, path: str) -> None:  # noqa: ANN401
    # 1.2.0 exposes neither its app nor its socket: only uvicorn's log has the port.
    def announce(record: logging.LogRecord) -> bool:
        if record.getMessage().startswith("Uvicorn running on "):
            print(record.getMessage().split()[3] + path, flush=True)
        return record.levelno >= logging.WARNING

    # This also keeps the access log off stdout, which the caller stops reading.
    for name in ("uvicorn.error", "uvicorn.access"):
        logging.getLogger(name).addFilter(announce)
    server.run(transport)


if __name__ == "__main__":
    logging.getLogger("mcp").setLevel(logging.WARNING)
    match sys.argv[1:]:
        case [] | ["stdio"]:
            server.run()
        case ["http"] if hasattr(server, "streamable_http_app"):
            serve("streamable-http", "/mcp")
        case ["sse"]:
            serve("sse", "/sse")
        case _:
            sys.exit("usage: server_v1.py [stdio|http|sse] (1.2.0 has no http)")
