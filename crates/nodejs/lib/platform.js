// Names the platform that a native library must be built for.

/** @returns {string} Such as `linux-x64-glibc` or `darwin-arm64`. */
function currentPlatform() {
  const name = `${process.platform}-${process.arch}`;
  if (process.platform !== "linux") {
    return name;
  }
  const report = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  return report.header.glibcVersionRuntime ? `${name}-glibc` : `${name}-musl`;
}

module.exports = { currentPlatform };
