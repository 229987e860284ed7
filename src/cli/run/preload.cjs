// `mcptick run` loads this before a host that runs on Node or Bun. When the host starts one of its
// MCP servers, or fetches a server's URL, this puts the server's proxy in between.
"use strict";

const childProcess = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const { resolve } = require("node:path");

/**
 * @typedef {{ words: string[], env: Record<string, string>, cwd: string, proxy: string[] }} StdioRoute
 * @typedef {{ url: string, proxy: string }} HttpRoute
 * @typedef {{ variable: string, original: string | null, stdio: StdioRoute[], http: HttpRoute[] }} Routes
 */

/**
 * Whether `words` start the server, by itself or behind the proxy of `mcptick wrap`.
 * @param {string[]} words
 * @param {StdioRoute} route
 */
function startsServer(words, route) {
  const own = words[1] === "proxy" && words.length > route.words.length
    ? words.slice(words.indexOf("--") + 1)
    : words;
  return JSON.stringify(own) === JSON.stringify(route.words);
}

/**
 * Chooses the route for a command that the host starts.
 * Servers with the same command differ in their variables or directories, or else are started one
 * after another.
 * @param {StdioRoute[]} routes The chosen route is moved to the end.
 * @param {string[]} words
 * @param {NodeJS.ProcessEnv} env
 * @param {string} cwd
 */
function takeStdioRoute(routes, words, env, cwd) {
  /** @param {StdioRoute} route */
  const score = (route) =>
    Object.entries(route.env).reduce((sum, [name, value]) => sum + (env[name] === value ? 1 : -1), 0) +
    (resolve(route.cwd) === resolve(cwd) ? 1 : 0);
  const candidates = routes.filter((route) => startsServer(words, route));
  const [best] = candidates.toSorted((first, second) => score(second) - score(first));
  if (best) routes.push(...routes.splice(routes.indexOf(best), 1));
  return best;
}

/**
 * Replaces `child_process.spawn`, so that each server starts behind its proxy.
 * @param {StdioRoute[]} routes
 * @param {NodeJS.ProcessEnv} ownVariables The variables that load this script.
 */
function routeSpawn(routes, ownVariables) {
  const spawn = childProcess.spawn;
  /**
   * @param {string} command
   * @param {string[]} args
   * @param {import("node:child_process").SpawnOptions} [options]
   */
  const routed = (command, args, options = {}) => {
    // `args` may be missing or be the options. No host starts a server in that way.
    if (!Array.isArray(args)) return spawn(command, args, options);
    const env = options.env ?? process.env;
    // Gemini CLI starts itself again with more memory.
    if (command === process.execPath && args.includes(process.argv[1])) {
      return spawn(command, args, { ...options, env: { ...env, ...ownVariables } });
    }
    const route = takeStdioRoute(routes, [command, ...args], env, String(options.cwd ?? "."));
    if (!route) return spawn(command, args, options);
    const [program, ...rest] = [...route.proxy, ...route.words];
    return spawn(program, rest, options);
  };
  Reflect.set(childProcess, "spawn", routed);
  syncBuiltinESMExports();
}

/** @param {URL} url */
function endpointOf(url) {
  return url.origin + url.pathname.replace(/\/$/, "") + url.search;
}

/**
 * Replaces `fetch`, so that a request for a server goes to its proxy.
 * @param {HttpRoute[]} routes
 */
function routeFetch(routes) {
  const fetch = globalThis.fetch;
  const byEndpoint = new Map(routes.map((route) => [endpointOf(new URL(route.url)), route]));
  /** In HTTP+SSE, messages go to another path of the server that has an open stream. */
  const byStreamOrigin = new Map();
  /** @type {typeof fetch} */
  const routed = (input, init) => {
    if (input instanceof Request || !URL.canParse(String(input))) return fetch(input, init);
    const url = new URL(input);
    let route = byEndpoint.get(endpointOf(url));
    if (route && (init?.method ?? "GET") === "GET") byStreamOrigin.set(url.origin, route);
    if (typeof init?.body === "string" && init.body.includes('"jsonrpc":')) {
      route ??= byStreamOrigin.get(url.origin);
    }
    if (!route) return fetch(input, init);
    return fetch(new URL(route.proxy).origin + url.pathname + url.search, init);
  };
  globalThis.fetch = Object.assign(routed, fetch);
}

/** Whether this process is npx or a similar launcher, which must pass the variables on to the host. */
function isLauncher() {
  return /(^|[\\/])(npm|npx|pnpm|pnpx|yarn)(-cli)?(\.[cm]?js)?$/.test(process.argv[1] ?? "");
}

const text = process.env.MCPTICK_ROUTES;
if (text && !isLauncher()) {
  /** @type {Routes} */
  const routes = JSON.parse(text);
  routeSpawn(routes.stdio, { MCPTICK_ROUTES: text, [routes.variable]: process.env[routes.variable] });
  routeFetch(routes.http);
  // The host's tools and servers get the environment that they would get without mcptick.
  delete process.env.MCPTICK_ROUTES;
  if (routes.original === null) delete process.env[routes.variable];
  else process.env[routes.variable] = routes.original;
}
