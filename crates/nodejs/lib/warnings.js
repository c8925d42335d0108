// Passes on the native library's warnings, such as that a node is down.

const { setInterval } = require("node:timers");
const { native } = require("./native.js");

const NAME = "TollgateWarning";
const INTERVAL_MS = 500;

setInterval(emitWarnings, INTERVAL_MS).unref();

function emitWarnings() {
  for (const message of native.takeWarnings()) {
    process.emitWarning(message, NAME);
  }
}

/** `process.emitWarning` waits for the next tick, which an exiting process does not have. */
function emitWarningsAtExit() {
  for (const message of native.takeWarnings()) {
    process.emit("warning", Object.assign(new Error(message), { name: NAME }));
  }
}

module.exports = { emitWarningsAtExit };
