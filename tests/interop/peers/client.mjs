// A client on the TypeScript SDK that calls tools of a peer and prints what they say.
// Usage: client.mjs legacy|auto (stdio COMMAND... | http URL | sse URL)
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** @import { CallToolResult, Transport } from "@modelcontextprotocol/client" */

const [mode, kind, target, ...args] = process.argv.slice(2);

/** @returns {Transport} */
function transport() {
  if (kind === "stdio") return new StdioClientTransport({ command: target, args });
  const url = new URL(target);
  return kind === "sse" ? new SSEClientTransport(url) : new StreamableHTTPClientTransport(url);
}

/** @param {CallToolResult} result */
function show({ content }) {
  for (const block of content) if (block.type === "text") console.log(block.text);
}

const client = new Client(
  { name: "client-ts", version: "1.0.0" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: mode === "legacy" ? "legacy" : "auto" } },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
await client.connect(transport());
show(await client.callTool({ name: "echo", arguments: { text: "héllo" } }));
show(await client.callTool({ name: "ask", arguments: {} }));
await client.close();
