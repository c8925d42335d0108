// The package as a whole: how it loads, and the programs in its manual.

import assert from "node:assert/strict";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { PACKAGE, runNode } from "./support.mjs";

const require = createRequire(import.meta.url);

test("import and require give the same things", async () => {
  for (const path of ["", "/express", "/fastify", "/express-rate-limit", "/fastify-rate-limit"]) {
    const imported = await import(`tollgate-limiter${path}`);
    const required = Object.entries(require(`tollgate-limiter${path}`));
    assert.ok(required.length > 0);
    for (const [name, value] of required) {
      assert.equal(imported[name], value, `${name} of tollgate-limiter${path}`);
    }
  }
});

test("the manual's first program prints what the manual says", async () => {
  const page = await readFile(join(PACKAGE, "../../docs/node.md"), "utf8");
  const [, program, expected] = /```js\n(.*?)```.*?```text\n(.*?)```/s.exec(page);
  const { stdout, stderr } = await runNode(["--input-type=module", "--eval", program]);
  assert.deepEqual([stdout, stderr], [expected.trim(), ""]);
});

test("a package with no library, or one for another platform, says so", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "tollgate-"));
  t.after(() => rm(folder, { recursive: true }));
  await cp(join(PACKAGE, "lib"), join(folder, "lib"), { recursive: true });
  const load = async () => (await runNode(["lib/index.js"], folder)).stderr;

  assert.match(await load(), /tollgate-limiter has no native library\. Build it/);
  await writeFile(join(folder, "tollgate.node"), "not a library for this machine");
  assert.match(await load(), /tollgate-limiter cannot load its native library/);
  await writeFile(join(folder, "platform.json"), '{ "platform": "aix-ppc64" }');
  assert.match(await load(), new RegExp(`built for aix-ppc64, but this is ${process.platform}-${process.arch}`));
});

test("a panic is an exception, and calls go on working", async () => {
  const program = `
    const { native } = require("./lib/native.js");
    const { Limiter } = require("tollgate-limiter");
    const withNoRows = new native.Calls(new Float64Array(1), () => {});
    try {
      new native.Limiter(withNoRows, { urls: [] }).count("ann");
    } catch (error) {
      console.log(error.message);
    }
    new Limiter().hit("ann", "1/s").then(({ allowed }) => console.log(allowed));`;
  const { status, stdout } = await runNode(["--eval", program]);
  assert.equal(status, 0);
  assert.match(stdout, /^index out of bounds.*\ntrue$/);
});
