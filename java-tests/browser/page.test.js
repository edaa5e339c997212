// Drives report.html in Chromium, and checks its figures against `opjvm report`. PageIT makes the recordings.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fitted } from "../../crates/opjvm/src/report/html/page/labels.js";
import { browser, opjvm, pageTest, tableRow } from "./harness.js";

const { HOSTILE, RECORDING, EARLIER, RELEASED } = process.env;
const HOSTILE_METHOD = `records.Phases.w${HOSTILE}`;
const ROW_HEIGHT = 17;

const report = (...filters) => JSON.parse(opjvm("report", RECORDING, "--format", "json", ...filters));
const whole = report();
const methodOf = ({ methods }, name) => methods.find((method) => method.name === name);
const samplesIn = (text) => Number(text.match(/([\d,]+) samples?/)[1].replaceAll(",", ""));

const status = (page) => page.textContent("#status");

async function press(page, ...keys) {
  for (const key of keys) await page.press("#graph", key);
  return status(page);
}

/** What the status line says of each frame in a row of the graph, from the left. A real key for each would be slow. */
async function row(page, depth) {
  await press(page, "Escape", ...Array(depth).fill("ArrowDown"));
  return page.$eval("#graph", (graph) => {
    const frames = [], status = document.getElementById("status");
    while (status.textContent !== frames.at(-1)) {
      frames.push(status.textContent);
      graph.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
    }
    return frames;
  });
}

const labels = (frames) => frames.map((frame) => frame.replace(/: [\d,]+ samples?, .*/, ""));
const pixel = (page, x, depth) => page.$eval("#graph-canvas", (canvas, [x, y]) => {
  // Reading the page's own canvas twice would make Chromium give advice on the console.
  const copy = new OffscreenCanvas(1, 1).getContext("2d");
  copy.drawImage(canvas, -x, -y);
  return [...copy.getImageData(0, 0, 1, 1).data];
}, [x, depth * ROW_HEIGHT + 2]);
const sharesOf = async (row) => Promise.all((await row.locator(".share").all()).map(async (it) => samplesIn(await it.getAttribute("title"))));

pageTest("it opens on the program's code, and says what was recorded", {}, async (page) => {
  assert.match(await page.textContent("#heading"), /records\.Phases.*event: cpu-clock · lost: [\d.]+% · incomplete: [\d.]+%/);
  assert.equal(samplesIn(await status(page)), whole.samples);
  const outermost = labels(await row(page, 1));
  assert.deepEqual([outermost[0], outermost.at(-1)], ["java.lang.Thread.run", "[JIT threads]"]);
  const jit = samplesIn(await status(page));
  await page.uncheck("#jvm-threads");
  assert.ok(samplesIn(await press(page, "Escape")) <= whole.samples - jit);
  assert.ok(!labels(await row(page, 1)).includes("[JIT threads]"));
  await page.fill("#search", "call_stub");
  const matched = async () => parseFloat(await page.textContent("#matched")), folded = await matched();
  await page.check("#launchers");
  assert.ok(await matched() > folded + 50, "folded frames do not match");
  assert.ok(!labels(await row(page, 1)).includes("java.lang.Thread.run"));
});

pageTest("a click or a key zooms", {}, async (page) => {
  const rightEdge = { position: { x: (await page.locator("#graph-canvas").boundingBox()).width - 2, y: 2.5 * ROW_HEIGHT } };
  const atRightEdge = async () => {
    await page.hover("#graph-canvas", rightEdge);
    return status(page);
  };
  const [widest] = await row(page, 2);
  assert.notEqual(await atRightEdge(), widest);
  await page.click("#graph-canvas", { position: { x: 5, y: 2.5 * ROW_HEIGHT } });
  assert.equal(await atRightEdge(), widest);
  await page.click("#zoom-out");
  assert.notEqual(await atRightEdge(), widest);
  await press(page, "Escape", "ArrowDown", "ArrowDown", "Enter", "ArrowUp");
  assert.equal(await atRightEdge(), widest);
});

pageTest("a search marks its matches, and gives their share", {}, async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("mixer.MIX");
  const share = 100 * report("--filter", "Mixer.mix").samples / whole.samples;
  assert.equal(await page.textContent("#matched"), `${share.toFixed(1)}% matched`);
  assert.deepEqual(await page.locator("#methods td button").allTextContents(), ["demo.Mixer.mix"]);
  const unmarked = await pixel(page, 5, 1);
  await page.fill("#search", "Thread.run");
  assert.notDeepEqual(await pixel(page, 5, 1), unmarked);
});

pageTest("reversed, it begins with the innermost frames", {}, async (page) => {
  await page.check("#reversed");
  const frames = await row(page, 1), place = labels(frames).indexOf("demo.Mixer.mix");
  assert.equal(samplesIn(frames[place]), methodOf(whole, "demo.Mixer.mix").self);
  assert.match(await press(page, "Escape", "ArrowDown", ...Array(place).fill("ArrowRight"), "ArrowDown"), /^demo\.Hot\.outer: /);
});

pageTest("it splits by thread and by pool, and a hostile name stays text", {}, async (page) => {
  await page.selectOption("#split", "thread");
  const threads = labels(await row(page, 1));
  assert.ok([HOSTILE, "warmer-1", "warmer-2"].every((name) => threads.includes(`[${name}]`)), threads.join());
  await page.selectOption("#split", "pool");
  const pool = (await row(page, 1)).find((frame) => frame.startsWith("[warmer-*]"));
  assert.equal(samplesIn(pool), whole.threads.filter(({ name }) => name.startsWith("warmer-")).reduce((sum, it) => sum + it.samples, 0));
  assert.ok((await page.textContent("h1")).endsWith(HOSTILE));
  await tableRow(page, HOSTILE_METHOD).getByRole("button").click();
  assert.equal(await page.textContent("#method h2"), `${HOSTILE_METHOD}(long)`);
  assert.equal(await page.locator("img").count(), 0);
});

pageTest("a range of time narrows every view, as --from and --to do", {}, async (page) => {
  const { x, y, width } = await page.locator("#timeline-canvas").boundingBox();
  await page.mouse.move(x + 0.85 * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + 0.3 * width, y + 20, { steps: 3 });
  await page.mouse.up();
  const assertNarrowed = async () => {
    const part = report("--from", await page.inputValue("#from"), "--to", await page.inputValue("#to"));
    const { self, total } = methodOf(part, "demo.Mixer.mix");
    assert.ok(part.samples < whole.samples);
    assert.equal(samplesIn(await press(page, "Escape")), part.samples);
    assert.deepEqual(await sharesOf(tableRow(page, "demo.Mixer.mix")), [self, total]);
    await tableRow(page, "demo.Mixer.mix").getByRole("button").click();
    const callers = await sharesOf(page.getByRole("table", { name: "Callers" }));
    assert.equal(callers.reduce((sum, samples) => sum + samples), total);
    return part.samples;
  };
  const dragged = await assertNarrowed();
  await page.fill("#from", "0");
  await page.press("#from", "Enter");
  assert.ok(await assertNarrowed() > dragged);
  await page.click("#whole-time");
  assert.equal(samplesIn(await status(page)), whole.samples);
});

pageTest("the table sorts, and a method has its calls, lines and instructions", {}, async (page) => {
  await page.locator("#methods th").getByRole("button", { name: "total" }).press("Enter");
  assert.equal((await sharesOf(page.locator("#methods tbody tr").first()))[1], methodOf(whole, "java.lang.Thread.run").total);
  const [first, second] = await page.locator("#methods td button").allTextContents();
  for (const key of ["Tab", "Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.ok((await page.textContent("#method h2")).startsWith(second));
  for (const key of ["Escape", "ArrowUp"]) await page.keyboard.press(key);
  assert.equal(await page.textContent(":focus"), first);
  await page.check("#own");
  assert.match(await page.locator("#methods td button").first().textContent(), /^(demo|records)\./);
  await tableRow(page, "demo.Hot.outer").getByRole("button").press("Enter");
  await page.getByRole("table", { name: "Callees" }).getByText("demo.Mixer.mix").click();
  assert.equal(await page.textContent("#method h2"), "demo.Mixer.mix(long)");
  const line = whole.lines.find((it) => it.file === "demo/Mixer.java" && it.line === 8);
  assert.deepEqual(await sharesOf(page.getByRole("table", { name: "Hot lines" }).locator("tr", { hasText: "Mixer.java:8" })), [line.total, line.self]);
  const code = await page.locator(".code tr").allTextContents();
  const positions = code.flatMap((text, place) => text.includes("imul") ? [code.slice(0, place).findLast((it) => it.includes(".java:"))] : []);
  assert.ok(positions.some((position) => position.startsWith("Mixer.mix (Mixer.java:8)")), code.join("\n"));
  const counted = (await sharesOf(page.locator(".code"))).reduce((sum, samples) => sum + samples);
  assert.ok(counted > methodOf(whole, "demo.Mixer.mix").self / 2 && counted <= methodOf(whole, "demo.Hot.main").total, `${counted} samples on instructions`);
});

pageTest("it fits 800 pixels, and has a dark theme", { viewport: { width: 800, height: 600 }, colorScheme: "dark" }, async (page) => {
  assert.ok(await page.$eval("html", (html) => html.scrollWidth <= html.clientWidth));
  assert.match(await page.$eval("body", (body) => getComputedStyle(body).backgroundColor), /^rgb\(\d\d, \d\d, \d\d\)$/);
});

pageTest("an old recording says what it lacks", { file: `${RELEASED}/report.html`, make: () => opjvm("report", RELEASED, "--format", "html") },
  async (page) => {
    assert.match(await page.innerText("body"), /lost: not recorded.*no timeline.*demo\.Mixer\.mix.*no machine code/s);
  });

pageTest("a comparison is red where a method grew, and blue where one shrank",
  { file: `${RECORDING}/diff.html`, make: () => opjvm("diff", EARLIER, RECORDING, "--format", "html") },
  async (page) => {
    assert.match(await tableRow(page, "demo.Mixer.mix").locator(".grew").first().textContent(), /^\+\d\d\.\d$/);
    await page.fill("#search", HOSTILE_METHOD);
    const [before, now] = (await page.textContent("#matched")).match(/[\d.]+/g).map(Number);
    assert.ok(before > now);
    await page.fill("#search", "");
    /** 1 for red and -1 for blue, of a frame on the widest path. */
    const hueOf = async (name, widths) => {
      await page.selectOption("#widths", widths);
      let depth = 0;
      for (await press(page, "Escape"); !(await status(page)).startsWith(name); await press(page, "ArrowDown")) assert.ok(++depth < 9);
      const [red, , blue] = await pixel(page, 5, depth);
      return Math.sign(red - blue);
    };
    assert.deepEqual([await hueOf(HOSTILE_METHOD, "before"), await hueOf("demo.Hot.main", "after")], [-1, 1]);
  });

test("a damaged page says so", async () => {
  const page = await browser.newPage();
  await page.setContent(readFileSync(`${RECORDING}/report.html`, "utf8").replace(/(?<="text\/plain">.{400}).{8}/, ""));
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
