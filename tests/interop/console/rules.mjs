// Editing the rules. The service starts with none.

import assert from "node:assert/strict";
import { api, untilLimit } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const tab = await Tab.signedIn();
const versionCount = async () => (await api("GET", "rules/versions")).length;
const rules = (api, search) => `[[rules]]
name = "api"
paths = ["/"]
limits = ["${api}/d"]

[[rules]]
name = "search"
paths = ["/search"]
limits = ["${search}/d"]
`;

async function save() {
  await tab.press("Review and save");
  await tab.confirm("Save");
  await tab.shows("In force", tab.card("Editor"));
}

scenario("the starter example is tried, saved, and reaches the gateway", async () => {
  await tab.visit("rules");
  await tab.press("Start from an example");
  await tab.choose("Method", "POST");
  await tab.fill("URL", "/login");
  await tab.press("Try");
  await tab.shows(/login\s*5\/1m log/, tab.card("Try a request"));
  await save();
  await untilLimit(20, {});
  await tab.shows("Version 1 is on 1 of 1 gateway", tab.card("Gateways"));
});

scenario("a fault is pointed at, and a save shows its diff first", async () => {
  await api("PUT", "rules", rules(100, 200).replaceAll("\n", "\r\n"));
  await tab.shows("Version 2In force", tab.card("Editor"));
  await tab.editor.fill(rules("<img src=x>", 200));
  await tab.press("Review and save");
  await tab.shows("Line 4, column 11", tab.card("Editor").getByRole("alert"));
  assert.equal(
    await tab.editor.evaluate((input) => input.value.slice(input.selectionStart, input.selectionStart + 5)),
    '"<img',
  );

  await tab.editor.fill(rules(101, 200));
  await tab.press("Review and save");
  await tab.shows("1 line added, 1 line removed", tab.dialog);
  assert.equal(await tab.dialog.getByRole("deletion").textContent(), 'limits = ["100/d"]');
  assert.equal(await tab.dialog.getByRole("insertion").textContent(), 'limits = ["101/d"]');
  assert.equal(await versionCount(), 2);
  await tab.confirm("Save");
  await untilLimit(101, {});
});

scenario("a double click on Restore asks, and then restores once", async () => {
  await tab.shows("Version 3In force", tab.card("History"));
  await tab.button("Restore version 2").dblclick();
  await tab.shows("Restore version 2?", tab.dialog);
  assert.equal(await versionCount(), 3);
  await tab.button("Restore", tab.dialog).dblclick();
  await tab.shows("Version 4In force", tab.card("Editor"));
  await untilLimit(100, {});
  assert.equal(await versionCount(), 4);
  assert.equal(await tab.dialog.count(), 0);

  await tab.press("Compare version 4");
  await tab.shows("101/d", tab.dialog.getByRole("deletion"));
  await tab.choose("From", "Version 2");
  await tab.shows("There is no difference", tab.dialog);
  await tab.confirm("Close");
});

scenario("what is typed during a slow save stays, in this view and after another", async () => {
  const release = await tab.hold("PUT", "**/v1/rules");
  await tab.editor.fill(rules(102, 200));
  await tab.press("Review and save");
  await tab.confirm("Save");
  await tab.editor.fill(rules(102, 201));
  release();
  await tab.shows("Version 5Unsaved changes", tab.card("Editor"));
  await untilLimit(102, {});
  await tab.visit("traffic");
  await tab.visit("rules");
  assert.equal(await tab.editor.inputValue(), rules(102, 201));
  await save();
  await untilLimit(201, { path: "/search" });
});

scenario("a version that is saved during a review is not overwritten, and is merged", async () => {
  await tab.editor.fill(rules(103, 201));
  await tab.press("Review and save");
  await tab.dialog.waitFor();
  await api("PUT", "rules", rules(102, 202));
  await tab.confirm("Save");
  await tab.shows("Nothing was saved", tab.card("Editor"));
  await tab.press("Merge into mine");
  await save();
  await untilLimit(103, {});
  await untilLimit(202, { path: "/search" });
});

scenario("two edits of one line are both kept, and cannot be saved until one is chosen", async () => {
  await tab.editor.fill(rules(104, 202));
  await api("PUT", "rules", rules(105, 202));
  await tab.press("Merge into mine");
  assert.match(await tab.editor.inputValue(), /<<<<<<< yours\n.*104.*\n=======\n.*105.*\n>>>>>>> version 9\n/);
  await tab.press("Review and save");
  await tab.shows("Line 4", tab.card("Editor").getByRole("alert"));
  await untilLimit(105, {});
});

scenario("a diff is the shortest that turns one text into the other", async () => {
  const failures = await tab.page.evaluate(async () => {
    const { diffLines } = await import("./console/rules/diff.js");
    const { merge } = await import("./console/rules/merge.js");
    const commonLength = ([a, ...as], [b, ...bs]) => {
      if (a === undefined || b === undefined) {
        return 0;
      }
      return a === b ? 1 + commonLength(as, bs) : Math.max(commonLength([a, ...as], bs), commonLength(as, [b, ...bs]));
    };
    // Every list of up to four of three lines, against every other.
    const texts = [[]];
    for (const text of texts) {
      if (text.length < 4) {
        texts.push([...text, "a"], [...text, "b"], [...text, "c"]);
      }
    }
    const pairs = texts.flatMap((before) => texts.map((after) => [before, after]));
    const tooLong = pairs.filter(([before, after]) => {
      const edits = diffLines(before, after).reduce(
        (sum, { start, end, lines }) => sum + end - start + lines.length,
        0,
      );
      return edits !== before.length + after.length - 2 * commonLength(before, after);
    });
    // These differ in more lines than the search allows.
    pairs.push(["old", "new"].map((word) => ["head", ...Array(1100).fill(word), "tail"]));
    const wrong = pairs
      .map((pair) => pair.map((lines) => lines.join("\n")))
      .filter(([before, after]) => merge(before, before, after, "").text !== after);
    return [...tooLong, ...wrong];
  });
  assert.deepEqual(failures, []);
});
