// A client on the TypeScript SDK that makes one call for each fault, and prints how each call ends.
// Usage: faulted.mjs legacy|auto FAULT,FAULT... (stdio COMMAND... | http URL | sse URL)
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** @import { Transport } from "@modelcontextprotocol/client" */

const [mode, faults, kind, target, ...args] = process.argv.slice(2);

/** @returns {Transport} */
function transport() {
  if (kind === "stdio") return new StdioClientTransport({ command: target, args });
  const url = new URL(target);
  return kind === "sse" ? new SSEClientTransport(url) : new StreamableHTTPClientTransport(url);
}

const client = new Client(
  { name: "client-ts", version: "1.0.0" },
  { versionNegotiation: { mode: mode === "legacy" ? "legacy" : "auto" } },
);

/**
 * @param {string} fault
 * @returns {Promise<string>}
 */
async function call(fault) {
  const request =
    fault === "cancel"
      ? { name: "slow", arguments: { seconds: 600 } }
      : { name: "echo", arguments: { text: `meet-${fault}` } };
  const timeout = ["drop", "cancel", "cut"].includes(fault) ? 1500 : 60_000;
  try {
    const [block] = (await client.callTool(request, { timeout })).content;
    return block.type === "text" ? block.text : block.type;
  } catch (error) {
    return `failed: ${String(error).replaceAll("\n", " ")}`;
  }
}

await client.connect(transport());
for (const fault of faults.split(",")) console.log(await call(fault));
await client.close();
