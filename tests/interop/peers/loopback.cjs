// Preload with `node -r`: a peer that calls listen(port) would bind every interface,
// so bind 127.0.0.1 instead.
const net = require("node:net");

// The public API binds a named host asynchronously, but the conformance suite reads
// address() right after listen(0).
/** @type {(host: string, port: number, family: 4) => object | number} */
const bind = Reflect.get(net, "_createServerHandle");
const listen = net.Server.prototype.listen;

/**
 * @this {net.Server}
 * @param {unknown[]} args
 * @returns {net.Server}
 */
net.Server.prototype.listen = function (...args) {
  if (!/^\d+$/.test(String(args[0])) || typeof args[1] === "string") {
    return Reflect.apply(listen, this, args);
  }
  const handle = bind("127.0.0.1", Number(args[0]), 4);
  if (typeof handle === "number") throw new Error(`bind failed: ${handle}`);
  // server-everything logs the port that it asked for, which says nothing when that is 0.
  this.once("listening", () => {
    const { port } = /** @type {net.AddressInfo} */ (this.address());
    console.error(`loopback: http://127.0.0.1:${port}`);
  });
  return Reflect.apply(listen, this, [handle, ...args.filter((arg) => typeof arg === "function")]);
};
