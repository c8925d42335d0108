// Passes on the native library's warnings, such as that a node is down.

const { native } = require("./native.js");

const NAME = "TollgateWarning";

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

module.exports = { emitWarnings, emitWarningsAtExit };
