// Builds the native library, and puts it in the package. TOLLGATE_NODE_LIBRARY names one that is built already.

const { spawnSync } = require("node:child_process");
const { copyFileSync, renameSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { currentPlatform } = require("../lib/platform.js");

const PACKAGE = join(__dirname, "..");
const CHECKOUT = join(PACKAGE, "..", "..");

/** @returns {string} The path of the library. */
function build() {
  const args = ["build", "--release", "--locked", "--package", "tollgate-nodejs"];
  const cargo = spawnSync("cargo", [...args, "--message-format", "json-render-diagnostics"], {
    cwd: PACKAGE,
    encoding: "utf8",
    maxBuffer: 64 << 20,
    stdio: ["ignore", "pipe", "inherit"],
  });
  if (cargo.error) {
    fail(`building it needs Rust and a C compiler, but cargo could not be run (${cargo.error.message})`);
  }
  if (cargo.status !== 0) {
    fail("cargo could not build the native library");
  }
  for (const line of cargo.stdout.trim().split("\n")) {
    const message = JSON.parse(line);
    if (message.reason === "compiler-artifact" && message.target.name === "tollgate_nodejs") {
      return message.filenames[0];
    }
  }
  return fail("cargo built no native library");
}

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`tollgate-limiter: ${message}`);
  process.exit(1);
}

const library = process.env.TOLLGATE_NODE_LIBRARY || build();

// Writing over a library would crash the processes that have it loaded.
const temporary = join(PACKAGE, `tollgate.node.${process.pid}`);
copyFileSync(library, temporary);
renameSync(temporary, join(PACKAGE, "tollgate.node"));

writeFileSync(join(PACKAGE, "platform.json"), `${JSON.stringify({ platform: currentPlatform() })}\n`);
for (const license of ["LICENSE-APACHE", "LICENSE-MIT"]) {
  copyFileSync(join(CHECKOUT, license), join(PACKAGE, license));
}
