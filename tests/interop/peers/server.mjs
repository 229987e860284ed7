// A peer on the TypeScript SDK that serves both eras. Usage: server.mjs [stdio|http]
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, inputRequired, inputResponse } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

/** @import { AddressInfo } from "node:net" */
/** @import { CallToolResult, InputRequiredResult, ServerContext } from "@modelcontextprotocol/server" */

const named = z.object({ name: z.string() });

/**
 * @param {string} text
 * @returns {CallToolResult}
 */
function reply(text) {
  return { content: [{ type: "text", text }] };
}

/**
 * @param {{ seconds: number }} args
 * @param {ServerContext} context
 * @returns {Promise<CallToolResult>}
 */
async function slow({ seconds }, { mcpReq: { _meta: meta, notify, signal } }) {
  console.error("slow: started");
  const progressToken = meta?.progressToken;
  const total = Math.round(seconds * 10);
  try {
    for (let progress = 1; progress <= total; progress++) {
      await sleep(100, undefined, { signal });
      if (progressToken !== undefined) {
        await notify({ method: "notifications/progress", params: { progressToken, progress, total } });
      }
    }
  } catch (error) {
    if (signal.aborted) console.error("slow: cancelled");
    throw error;
  }
  return reply("done");
}

/**
 * For a legacy client the SDK turns the round into an `elicitation/create` request.
 * @param {ServerContext} context
 * @returns {CallToolResult | InputRequiredResult}
 */
function ask({ mcpReq: { inputResponses } }) {
  if (inputResponse(inputResponses, "who").kind === "missing") {
    const who = inputRequired.elicit({ message: "What is your name?", requestedSchema: named });
    return inputRequired({ inputRequests: { who } });
  }
  const answer = acceptedContent(inputResponses, "who", named);
  return reply(answer ? `hi ${answer.name}` : "declined");
}

/** @returns {McpServer} */
function build() {
  const server = new McpServer({ name: "peer-ts", version: "1.0.0" });
  server.registerTool(
    "echo",
    { description: "Return the text.", inputSchema: z.object({ text: z.string() }) },
    ({ text }) => reply(text),
  );
  server.registerTool(
    "slow",
    { description: "Wait, reporting progress.", inputSchema: z.object({ seconds: z.number() }) },
    slow,
  );
  server.registerTool("ask", { description: "Ask for a name." }, ask);
  server.registerResource("hello", "note://hello", { description: "A note.", mimeType: "text/plain" }, (uri) => ({
    contents: [{ uri: uri.href, mimeType: "text/plain", text: "hello" }],
  }));
  server.registerPrompt("greet", { description: "Greet someone.", argsSchema: named }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Hello, ${name}!` } }],
  }));
  return server;
}

/** @returns {void} */
function serveHttp() {
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const handle = toNodeHandler(createMcpHandler(build));
  const http = createServer((request, response) => {
    if (guards.every((allows) => allows(request, response))) void handle(request, response);
  });
  http.listen(0, "127.0.0.1", () => {
    const { port } = /** @type {AddressInfo} */ (http.address());
    console.log(`http://127.0.0.1:${port}/mcp`);
  });
}

const mode = process.argv[2] ?? "stdio";
if (mode === "stdio") {
  serveStdio(build);
} else if (mode === "http") {
  serveHttp();
} else {
  console.error("usage: server.mjs [stdio|http]");
  process.exitCode = 1;
}
