// Drives the flame graph of report.html. PageIT makes the recordings.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fitted } from "../../crates/opjvm/src/report/html/page/labels.js";
import {
  ROW_HEIGHT, address, assertAgrees, assertAmounts, browser, cursorColour, isInView, loaded, methodOf, nameIn, pageTest, pixels,
  press, report, row, shareIn, status, tableRow, type, walk, written,
} from "./harness.js";

const { DEEP, HOSTILE, PHASES, JAVAC, RELEASED } = process.env;
const phases = { file: `${PHASES}/report.html` }, javac = { file: `${JAVAC}/report.html` };
const whole = report(PHASES);
const shareOf = (name) => Number((100 * methodOf(whole, name).total_weight / whole.weight).toFixed(1));
const scrollTop = (page) => page.$eval("#graph", (graph) => graph.scrollTop);

async function zoomTo(page, name) {
  await type(page, "#search", name);
  await page.fill("#search", "");
  assert.equal(nameIn(await status(page)), name);
}

pageTest("it opens on the program's code, and says what was recorded", phases, async (page) => {
  assert.match(await page.textContent("#heading"), /samples by kernel.* s of CPU time · from \d{4}-.* · lost: [\d.]+% · incomplete: [\d.]+%/);
  const outermost = await row(page, 1);
  assert.deepEqual([outermost[0], outermost.at(-1)].map(nameIn), ["java.lang.Thread.run", "[JIT threads]"]);
  await page.uncheck("#jvm-threads");
  assert.ok(!(await row(page, 1)).map(nameIn).includes("[JIT threads]"));
  await page.fill("#search", "call_stub");
  const matched = async () => parseFloat(await page.textContent("#matched")) || 0, folded = await matched();
  await page.check("#launchers");
  assert.ok(await matched() > folded + 50, "folded frames do not match");
  await assertAgrees(page, whole);
});

pageTest("a click or a key zooms, and a frame has its share of the zoom too", phases, async (page) => {
  const { width } = await page.locator("#graph-canvas").boundingBox();
  const atRightEdge = async () => {
    await page.hover("#graph-canvas", { position: { x: width - 2, y: 2.5 * ROW_HEIGHT } });
    return nameIn(await status(page));
  };
  const [widest] = await row(page, 2);
  assert.notEqual(await atRightEdge(), nameIn(widest));
  await page.click("#graph-canvas", { position: { x: 5, y: 2.5 * ROW_HEIGHT } });
  assert.equal(await atRightEdge(), nameIn(widest));
  assert.ok((await status(page)).includes(`${shareIn(widest).toFixed(1)}% of all, 100.0% of the zoom`));
  await page.click("#zoom-out");
  assert.notEqual(await atRightEdge(), nameIn(widest));
  await press(page, "Escape", "ArrowDown", "ArrowDown", "Enter", "ArrowUp");
  assert.equal(await atRightEdge(), nameIn(widest));
});

pageTest("a search marks its matches and gives their share, or says that there is none", phases, async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("mixer.MIX ");
  assert.equal(await page.textContent("#matched"), `${shareOf("demo.Mixer.mix").toFixed(1)}% matched`);
  assert.deepEqual(await page.locator("#methods td button").allTextContents(), ["demo.Mixer.mix"]);
  await press(page, "ArrowDown");
  const unmarked = await cursorColour(page);
  await page.fill("#search", "Thread.run");
  assert.notDeepEqual(await cursorColour(page), unmarked);
  await type(page, "#search", "no such thing");
  assert.equal(await page.textContent("#matched"), "No method has “no such thing” in its name");
});

pageTest("a search steps from match to match, the widest first", javac, async (page) => {
  await page.fill("#search", "HashMap.");
  const steps = [];
  for (const key of ["Enter", "Enter", "Shift+Enter", "Shift+Enter"]) {
    await page.press("#search", key);
    assert.ok(await isInView(page.locator("#cursor")));
    assert.match(await status(page), /HashMap\..*100.0% of the zoom/);
    steps.push({ place: (await page.textContent("#matched")).match(/, (\d+) of (\d+)$/).slice(1).map(Number), share: shareIn(await status(page)) });
  }
  const count = steps[0].place[1];
  assert.deepEqual(steps.map(({ place }) => place[0]), [1, 2, 1, count]);
  assert.ok(count > 2 && steps[0].share >= steps[1].share && steps[1].share >= steps[3].share);
  await page.click("#next-match");
  assert.match(await page.textContent("#matched"), /, 1 of/);
});

pageTest("a button leads past the callers to the program's own code", phases, async (page) => {
  const steps = [];
  for (let step = 0; step < 2; step++) {
    await page.click("#next-own");
    steps.push(await status(page));
  }
  assert.ok(steps.every((frame) => frame.startsWith("records.Phases.")) && shareIn(steps[0]) > shareIn(steps[1]), `${steps}`);
});

pageTest("reversed, it begins with the innermost frames, of the zoom if there is one", phases, async (page) => {
  await page.check("#reversed");
  const mix = (await row(page, 1)).find((frame) => nameIn(frame) === "demo.Mixer.mix");
  assertAmounts([mix.match(/: (.*?), /)[1]], whole, [methodOf(whole, "demo.Mixer.mix").self_weight]);
  await page.uncheck("#reversed");
  await zoomTo(page, "demo.Hot.main");
  await page.check("#reversed");
  assert.match(await status(page), /^all with demo\.Hot\.main: /);
  assert.equal(shareIn(await status(page)), shareOf("demo.Hot.main"));
  assert.deepEqual([await press(page, "ArrowDown", "Enter"), await press(page, "ArrowDown")].map(nameIn), ["demo.Mixer.mix", "demo.Hot.outer"]);
  await page.uncheck("#reversed");
  assert.equal(nameIn(await status(page)), "demo.Hot.main");
  assert.equal(shareIn(await status(page)), shareIn(mix));
});

pageTest("a zoom outlasts a change of the range, of Split by and of Launcher frames", phases, async (page) => {
  await zoomTo(page, "demo.Hot.main");
  const zoomed = await status(page);
  await type(page, "#to", "0.2");
  assert.equal(await page.textContent("#zoom-problem"), "The zoom, demo.Hot.main, has no samples in this view");
  await page.click("#whole-time");
  assert.equal(await status(page), zoomed);
  await page.selectOption("#split", "thread");
  assert.deepEqual((await row(page, 1)).map((frame) => [nameIn(frame), shareIn(frame)]), [[`[${HOSTILE}]`, shareIn(zoomed)]]);
  await page.selectOption("#split", "nothing");
  assert.equal(await status(page), zoomed);
  for (const isChecked of [true, false]) {
    await page.setChecked("#launchers", isChecked);
    assert.equal(await status(page), zoomed);
  }
});

pageTest("a zoom in a thread or on a launcher takes in no other threads when it is reversed or has no samples", phases, async (page) => {
  await page.check("#launchers");
  const [launcher] = await row(page, 1);
  await press(page, "Escape", "ArrowDown", "Enter");
  await page.check("#reversed");
  assert.equal(shareIn(await status(page)), shareIn(launcher));

  await page.goto(`${page.url().split("#")[0]}#${new URLSearchParams({ split: "thread", group: "[warmer-1]", zoom: "java.lang.Thread.run" })}`);
  await type(page, "#from", "-0.5");
  assert.equal(await page.textContent("#zoom-problem"), "The zoom, [warmer-1] java.lang.Thread.run, has no samples in this view");
});

pageTest("it splits by thread and by pool, and a hostile name stays text", phases, async (page) => {
  await page.selectOption("#split", "thread");
  const threads = (await row(page, 1)).map(nameIn);
  assert.ok([HOSTILE, "warmer-1", "warmer-2"].every((name) => threads.includes(`[${name}]`)), threads.join());
  await page.selectOption("#split", "pool");
  const pool = (await row(page, 1)).find((frame) => frame.startsWith("[warmer-*]"));
  assertAmounts([pool.match(/: (.*?), /)[1]], whole, [report(PHASES, "--thread", "warmer-").weight]);
  assert.ok((await page.textContent("h1")).endsWith(HOSTILE));
  await tableRow(page, `records.Phases.w${HOSTILE}`).getByRole("button").click();
  await page.locator("#lane-tracks").getByText(HOSTILE).click();
  await page.getByRole("button", { name: `Only ${HOSTILE}` }).click();
  await page.reload();
  await loaded(page);
  assert.equal(await page.textContent("#method h2"), `records.Phases.w${HOSTILE}(long)`);
  assert.equal(await page.locator("img").count(), 0);
});

pageTest("the whole view is in the address, and Back goes through it", phases, async (page) => {
  const look = async () => [await page.innerText("main"), await page.$$eval("input, select", (all) => all.map((it) => [it.value, it.checked]))];
  const looks = [], steps = [
    () => type(page, "#from", "500ms"),
    () => page.uncheck("#jvm-threads"),
    () => page.check("#heat"),
    () => page.selectOption("#lanes", "threads"),
    () => page.selectOption("#split", "pool"),
    () => press(page, "ArrowDown", "ArrowDown", "Enter"),
    () => page.check("#reversed"),
    () => press(page, "ArrowDown", "Enter"),
    () => page.locator("#search").pressSequentially("demo"),
    () => page.check("#own"),
    () => page.locator("#methods th").getByRole("button", { name: "total" }).click(),
    () => tableRow(page, "demo.Hot.outer").getByRole("button").click(),
  ];
  for (const step of steps) {
    looks.push(await look());
    await step();
  }
  const last = await look();
  await page.reload();
  await loaded(page);
  assert.deepEqual(await look(), last);
  for (const earlier of looks.reverse()) {
    await page.evaluate(() => new Promise((resolve) => {
      addEventListener("hashchange", resolve);
      history.back();
    }));
    assert.deepEqual(await look(), earlier);
  }
});

pageTest("an address that is of another page, or wrong, still shows something true",
  { ...phases, hash: "#event=alloc&zoom=demo.Hot.outer@1&reversedZoom=%&split=x&sort=x&method=gone&from=soon" }, async (page) => {
    assert.match(await page.innerText("main"), /event alloc, which this page lacks.*“soon” is no time.*gone has no samples/s);
    assert.deepEqual([nameIn(await status(page)), shareIn(await status(page))], ["demo.Hot.outer", shareOf("demo.Hot.outer")]);
  });

pageTest("what is pressed is what is chosen, although the page changes before the release", phases, async (page) => {
  const spot = { position: { x: 5, y: 3.5 * ROW_HEIGHT } };
  const changes = [() => page.click("h1 button"), () => page.fill("#to", "0.5")];
  await page.setViewportSize({ width: 500, height: 1000 });
  for (const change of changes) {
    await change();
    await page.hover("#graph-canvas", spot);
    const pointedAt = nameIn(await status(page));
    await page.click("#graph-canvas", { ...spot, delay: 50 });
    assert.equal((await address(page)).zoom.replace(/@\d+$/, ""), pointedAt);
    await page.click("#zoom-out");
  }
  assert.equal((await address(page)).to, "0.5");
  await page.fill("#to", "");
  const method = page.locator("#methods td button").nth(2), name = await method.textContent();
  await method.dblclick({ delay: 50 });
  assert.deepEqual(await address(page), { method: name });
  const caller = page.getByRole("table", { name: "Callers", exact: true }).getByRole("button").first();
  await tableRow(page, "demo.Mixer.mix").getByRole("button").click();
  await caller.dblclick({ delay: 50 });
  assert.deepEqual(await address(page), { method: "demo.Hot.outer" });
});

pageTest("in a deep graph the place of interest stays in view", { ...javac, viewport: { width: 800, height: 600 } }, async (page) => {
  await page.focus("#graph");
  await walk(page, "ArrowUp");
  await press(page, ...Array(25).fill("ArrowDown"));
  assert.ok(await scrollTop(page) > 0);
  assert.ok(await isInView(page.locator("#cursor")) && await isInView(page.locator("#frame-name")));
  await press(page, "Enter");
  const [cursor, graph] = await Promise.all(["#cursor", "#graph"].map((id) => page.locator(id).boundingBox()));
  assert.ok(await isInView(page.locator("#cursor")) && cursor.y + 8 * ROW_HEIGHT < Math.min(600, graph.y + graph.height));

  await press(page, "Escape");
  await page.$eval("#graph", (it) => it.scrollTo(0, it.scrollHeight));
  await page.locator("#legend").scrollIntoViewIfNeeded();
  const before = [await scrollTop(page), await address(page)], { x, y, width, height } = await page.locator("#graph").boundingBox();
  await page.mouse.click(x + width - 30, y + height - 30);
  assert.deepEqual([await scrollTop(page), await address(page)], before);
  await page.check("#reversed");
  assert.equal(await scrollTop(page), 0);
});

pageTest("it opens past a long trunk that is not the program's own",
  { file: written(`${DEEP}/trunk.html`, "report", DEEP, "--filter", "descend", "--own", "records.Service") }, async (page) => {
    assert.ok(await scrollTop(page) > 35 * ROW_HEIGHT);
    await page.hover("#graph-canvas", { position: { x: 5, y: 3.5 * ROW_HEIGHT } });
    assert.equal(nameIn(await status(page)), "records.Service.spin");
  });

pageTest("frames that are too thin to draw are a filled area", { ...javac, hash: "#reversed=1", viewport: { width: 800, height: 600 } }, async (page) => {
  const [first, second] = await Promise.all([1, 2].map((depth) => pixels(page.locator("#graph-canvas"), depth * ROW_HEIGHT + 1)));
  const longestHole = (line) => Math.max(...line.map(([, , , alpha]) => alpha > 0 ? "x" : " ").join("").split("x").map((hole) => hole.length));
  assert.ok(longestHole(first) <= 2 && longestHole(second) < 40, `${[first, second].map(longestHole)}`);
  assert.ok((await row(page, 1)).filter((frame) => shareIn(frame) < 0.1).length > 50, "the keys reach the thin frames");
});

pageTest("an old recording says what it lacks", { file: written(`${PHASES}/old.html`, "report", RELEASED) }, async (page) => {
  assert.match(await page.innerText("body"), /lost: not recorded.*no timeline.*demo\.Mixer\.mix.*no machine code/s);
});

test("a damaged page says so", async () => {
  const page = await browser.newPage();
  await page.setContent(readFileSync(phases.file, "utf8").replace(/(?<="text\/plain">.{400}).{8}/, ""));
  await page.getByText("If the file is damaged").waitFor();
  assert.ok(await page.isHidden("#views"));
});

test("a long label keeps its class and its method", () => {
  const within = (label) => (width) => fitted(label, width, (text) => text.length);
  assert.deepEqual([36, 35, 20, 15, 12, 6, 2].map(within("java.util.HashMap.computeNew(Object)")),
    ["java.util.HashMap.computeNew(Object)", "java.util.HashMap.computeNew", "HashMap.computeNew", "HashMa…compute…", "Hash…comput…", "compu…", ""]);
  assert.deepEqual([22, 21].map(within("java.util.HashMap.computeNew")), ["j.u.HashMap.computeNew", "HashMap.computeNew"]);
  assert.equal(within("Barrier<ZHeap::Big, 5>::load [libjvm.so]")(20), "Barrier::load");
});
