// Finds the address that the rules take for the other end of the connection.

const { BlockList, isIP, isIPv6 } = require("node:net");

/** @import { IncomingMessage } from "node:http" */

const privateNetworks = new BlockList();
privateNetworks.addSubnet("10.0.0.0", 8);
privateNetworks.addSubnet("100.64.0.0", 10);
privateNetworks.addSubnet("127.0.0.0", 8);
privateNetworks.addSubnet("169.254.0.0", 16);
privateNetworks.addSubnet("172.16.0.0", 12);
privateNetworks.addSubnet("192.168.0.0", 16);
privateNetworks.addSubnet("::1", 128, "ipv6");
privateNetworks.addSubnet("fc00::", 7, "ipv6");
privateNetworks.addSubnet("fe80::", 10, "ipv6");

let hasWarned = false;

/**
 * For a framework that trusts every proxy, and so takes the first address in `X-Forwarded-For`, which
 * the caller writes. This trusts only the peer, and only if that is on a private network.
 *
 * @param {IncomingMessage} request
 */
function nearestHop(request) {
  const peer = request.socket.remoteAddress;
  const forwardedFor = request.headers["x-forwarded-for"];
  if (forwardedFor === undefined) {
    return peer;
  }
  if (!hasWarned) {
    hasWarned = true;
    process.emitWarning(
      "the application trusts every proxy, which would let a caller choose its address, so rate limits " +
        "trust only one proxy on a private network: list the proxies' addresses in place of true",
      "TollgateWarning",
    );
  }
  // A Unix socket has no address.
  const isPrivate = peer === undefined || privateNetworks.check(peer, isIPv6(peer) ? "ipv6" : "ipv4");
  return isPrivate ? String(forwardedFor).split(",").at(-1)?.trim() : peer;
}

/**
 * The IP address in what a proxy wrote, which may have a port, or be no address at all.
 *
 * @param {string | undefined} hop
 */
function parseHop(hop = "") {
  const address = /^\[(.*)\](?::\d+)?$/.exec(hop)?.[1] ?? /^([^:]*):\d+$/.exec(hop)?.[1] ?? hop;
  return isIP(address) === 0 ? undefined : address;
}

module.exports = { nearestHop, parseHop };
