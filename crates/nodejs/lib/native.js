// Loads the native library, or says why it cannot.

const { existsSync, readFileSync } = require("node:fs");
const { join } = require("node:path");
const { currentPlatform } = require("./platform.js");

const HOW_TO_BUILD = "Build it on this platform, with `npm pack` on crates/nodejs of a Tollgate checkout.";

/** @returns {typeof import("./addon.js")} */
function load() {
  try {
    // @ts-expect-error: addon.d.ts has its types. The path is a literal so that bundlers can follow it.
    return require("../tollgate.node");
  } catch (cause) {
    throw new Error(`tollgate-limiter ${explain(cause)}. ${HOW_TO_BUILD}`, { cause });
  }
}

/** @param {unknown} cause */
function explain(cause) {
  const folder = join(__dirname, "..");
  if (!existsSync(join(folder, "tollgate.node"))) {
    return "has no native library";
  }
  const record = join(folder, "platform.json");
  if (existsSync(record)) {
    const { platform } = JSON.parse(readFileSync(record, "utf8"));
    if (platform !== currentPlatform()) {
      return `was built for ${platform}, but this is ${currentPlatform()}`;
    }
  }
  return `cannot load its native library (${cause})`;
}

module.exports = { native: load() };
