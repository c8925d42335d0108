import assert from "node:assert/strict";

const body = new Uint8Array(8 << 20);
for (let attempt = 0; attempt < 5; attempt++) {
  const response = await fetch(`http://127.0.0.1:${process.argv[2]}/`, { method: "POST", body });
  assert.equal(response.status, 429);
  assert.equal((await response.json()).status, 429);
}
