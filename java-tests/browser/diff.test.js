// Drives diff.html. PageIT makes the recordings.

import assert from "node:assert/strict";
import { gunzipSync } from "node:zlib";
import { cursorColour, nameIn, opjvm, pageTest, press, status, tableRow, walk, written } from "./harness.js";

const { HOSTILE, PHASES, EARLIER, JAVAC } = process.env;
const WARM_UP = `records.Phases.w${HOSTILE}`;
const changed = { file: written(`${PHASES}/diff.html`, "diff", EARLIER, PHASES) };
const cells = (page, name) => tableRow(page, name).locator("td").allTextContents();
const verdicts = (page) => page.locator("#methods tbody td:first-child").allTextContents();

pageTest("it opens with the CPU time and the real changes, growth apart from shrinkage", changed, async (page) => {
  assert.ok((await page.textContent("#changes")).startsWith(opjvm("diff", EARLIER, PHASES).match(/CPU time of the whole.*/)[0]));
  const firstIn = (list) => page.locator(`${list} button`).first();
  assert.deepEqual([await firstIn("#grew").textContent(), await firstIn("#shrank").textContent()], ["demo.Mixer.mix", WARM_UP]);
  assert.deepEqual((await verdicts(page)).filter((it, at, all) => it !== all[at - 1]), ["grew", "shrank", ""]);
  await page.check("#launchers");
  const { methods, real_changes } = JSON.parse(opjvm("diff", EARLIER, PHASES, "--format", "json"));
  assert.equal((await verdicts(page)).filter(Boolean).length, real_changes);
  const { self, total } = methods.find(({ name }) => name === "demo.Mixer.mix"), shown = await cells(page, "demo.Mixer.mix");
  assert.deepEqual([1, 2, 4, 5].map((at) => shown[at]), [self.before, self.after, total.before, total.after].map((it) => `${it.toFixed(1)}%`));
  await firstIn("#shrank").click();
  assert.deepEqual([nameIn(await status(page)), await page.inputValue("#widths")], [WARM_UP, "before"]);
});

pageTest("it says so if nothing has really changed", { file: written(`${PHASES}/same.html`, "diff", PHASES, PHASES) }, async (page) => {
  assert.match(await page.textContent("#changes"), /No real change\. Noise can move a share by up to [\d.]+ points/);
});

pageTest("the noise is that of the threads that are in view", { file: written(`${PHASES}/javac.html`, "diff", JAVAC, JAVAC) }, async (page) => {
  const { verdicts } = JSON.parse(gunzipSync(Buffer.from(await page.textContent("#overview"), "base64"))).changes;
  for (const hasJvm of [true, false]) {
    await page.setChecked("#jvm-threads", hasJvm);
    assert.equal(await page.textContent("#changes b"), verdicts.find((it) => it.hasJvm === hasJvm).noRealChange);
  }
});

pageTest("the table, the verdicts and the graph agree whatever is left out", { file: written(`${PHASES}/jit.html`, "diff", JAVAC, PHASES) }, async (page) => {
  const isListed = async (name) => {
    await page.fill("#search", name);
    return await page.locator("#methods tbody tr").count() > 0;
  };
  for (const [hasJvm, hasLaunchers] of [[true, false], [false, false], [false, true]]) {
    await page.setChecked("#jvm-threads", hasJvm);
    await page.setChecked("#launchers", hasLaunchers);
    assert.deepEqual([await isListed("compiler_thread_loop"), await isListed("thread_native_entry")], [hasJvm, hasLaunchers]);
    await page.fill("#search", "demo.Hot.main");
    await page.press("#search", "Enter");
    const [verdict, , , , before, after] = await cells(page, "demo.Hot.main");
    assert.equal(await status(page), `demo.Hot.main: ${before} before, ${after} after · the method ${verdict}`);
  }
});

pageTest("a frame's colour is that of its row", changed, async (page) => {
  for (const widths of ["before", "after"]) {
    await page.selectOption("#widths", widths);
    await press(page, "Escape");
    const depth = (await walk(page, "ArrowDown")).length, seen = new Set();
    for (let step = 1; step < depth; step++, await press(page, "ArrowUp")) {
      const name = nameIn(await status(page)), [red, , blue] = await cursorColour(page);
      await page.fill("#search", name);
      const [verdict] = await cells(page, name);
      await page.fill("#search", "");
      // Frames that are too thin to tell apart are grey.
      const isThin = await page.$eval("#cursor", (cursor) => parseFloat(cursor.style.width) < 3);
      if (!isThin) assert.equal(["shrank", "", "grew"][Math.sign(red - blue) + 1], verdict, name);
      seen.add(verdict);
    }
    assert.ok(seen.has(widths === "before" ? "shrank" : "grew"));
  }
});
