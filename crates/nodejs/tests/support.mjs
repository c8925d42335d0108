// Real nodes for the tests, programs in processes of their own, and ways to wait.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const TOLLGATE = process.env.TOLLGATE_BIN ?? `${PACKAGE}../../target/debug/tollgate`;
/** How long anything may take on a busy machine. */
export const PATIENCE_MS = 30_000;
/** Nothing can listen on port 0. */
export const DEAD_URL = "redis://127.0.0.1:0";

export async function waitFor(what, condition) {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert.ok(performance.now() < deadline, `waited in vain for ${what}`);
    await sleep(5);
  }
}

/** Starts `tollgate serve`. The caller must `stop` it. */
export async function startNode({ port = 0, flags = [] } = {}) {
  const child = spawn(TOLLGATE, ["serve", "--port", String(port), "--threads", "1", ...flags]);
  const exited = once(child, "exit");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => {
      output += data;
    });
  }
  const listening = () => /listening on \S+:(\d+)\s/.exec(output);
  await waitFor("the node to listen", () => {
    assert.equal(child.exitCode, null, output);
    return listening();
  });
  const node = {
    pid: child.pid,
    port: Number(listening()[1]),
    url: `redis://127.0.0.1:${listening()[1]}`,
    freeze: () => child.kill("SIGSTOP"),
    thaw: () => child.kill("SIGCONT"),
    async stop() {
      child.kill("SIGKILL");
      await exited;
    },
    /** Sends an inline command, and gives its reply as raw RESP. */
    async call(command) {
      const socket = connect(node.port, "127.0.0.1");
      socket.write(`${command}\r\nQUIT\r\n`);
      return (await text(socket)).replace(/\+OK\r\n$/, "");
    },
    async info(field) {
      return new RegExp(`^${field}:(.*)$`, "m").exec(await node.call("INFO"))[1];
    },
  };
  return node;
}

/** Runs Node.js, which must exit by itself, and gives its status and output. */
export async function runNode(args, cwd = PACKAGE) {
  const child = spawn(process.execPath, args, { cwd, timeout: PATIENCE_MS, killSignal: "SIGKILL" });
  const [stdout, stderr, [status, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  assert.equal(signal, null, `the program did not exit by itself: ${stderr}`);
  return { status, stdout: stdout.trim(), stderr };
}

/** Runs the text of a module that has `Limiter` in scope. It must succeed. */
export async function runProgram(source, nodeFlags = []) {
  const program = `import { Limiter } from "tollgate-limiter";\n${source}`;
  const result = await runNode([...nodeFlags, "--input-type=module", "--eval", program]);
  assert.equal(result.status, 0, result.stderr);
  return result;
}
