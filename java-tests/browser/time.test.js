// Drives the findings, the events and the timeline of report.html. PageIT makes the recordings, in Kathmandu's time.

import assert from "node:assert/strict";
import { cpSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { Clock } from "../../crates/opjvm/src/report/html/page/clock.js";
import {
  address, amountsIn, assertAgrees, assertAmounts, chooseEvent, isInView, loaded, methodOf, nameIn, opjvm, pageTest, pixels, report, shareIn,
  status, tableRow, type, written,
} from "./harness.js";

const { PHASES, CONTENDS, STALL, STORE } = process.env;
const phases = { file: `${PHASES}/report.html` }, stall = { file: `${STALL}/report.html` };
const store = { file: written(`${STALL}/store.html`, "report", STORE) };
const LOCK_WAIT = "245,179,215,255";

async function drag(page, canvas, from, to) {
  const { x, y, width, height } = await page.locator(canvas).boundingBox();
  await page.mouse.move(x + from[0] * width, y + from[1] * height);
  await page.mouse.down();
  await page.mouse.move(x + to[0] * width, y + to[1] * height, { steps: 3 });
  await page.mouse.up();
  return address(page);
}

pageTest("by the wall clock it opens on the shares of the text", { file: `${CONTENDS}/report.html` }, async (page) => {
  const text = opjvm("report", CONTENDS), waiting = text.match(/waiting for a monitor ([\d.]+%)/)[1];
  assert.equal(await tableRow(page, "[waiting for a monitor]").locator(".share").first().textContent(), waiting);
  assert.ok((await page.textContent("#states")).includes(`waiting for a monitor ${waiting}`));
  assert.equal(await page.textContent("#jvm-share"), text.match(/JVM: +([\d.]+%)/)[1]);
  await page.locator("#lane-tracks").getByText("worker-* (4)").click();
  const share = parseFloat(await tableRow(page, "[waiting for a monitor]").locator(".share").first().textContent());
  assert.ok(Math.abs(share - 75) < 5, `${share}%`);
  await assertAgrees(page, report(CONTENDS, "--thread", "worker-"));
});

pageTest("the lane of an idle thread shows that thread", { file: `${CONTENDS}/report.html` }, async (page) => {
  await page.locator("#lane-tracks").getByText("Finalizer").click();
  const expected = report(CONTENDS, "--thread", "Finalizer"), { self_weight, total_weight } = methodOf(expected, "[sleeping]");
  assertAmounts(await amountsIn(tableRow(page, "[sleeping]")), expected, [self_weight, total_weight]);
  await page.press("#all-threads", "Enter");
  assert.equal(await page.locator("#zoom-out:focus").count(), 1);
});

pageTest("a page of the waiters has their holders", { file: written(`${STALL}/pool.html`, "report", STALL, "--thread", "pool-1") }, async (page) => {
  await page.locator("#findings").getByText("stall:").click();
  await loaded(page);
  assert.equal(nameIn(await status(page)), "records.Troubles.refreshPrices");
});

pageTest("a page of threads that never ran opens by the wall clock", { file: written(`${STALL}/still.html`, "report", STALL, "--filter", "[waiting for a lock]") }, async (page) => {
  assert.equal(await page.inputValue("#events :checked"), "wall");
  await chooseEvent(page, "cpu");
  assert.match(await page.textContent("#heading"), /^0 samples.*Warning: /);
});

pageTest("each event has the figures of report, in the whole recording and in a range", stall, async (page) => {
  for (const range of [[], ["--from", "0.05", "--to", "2.5"]]) {
    await type(page, "#from", range[1] ?? "");
    await type(page, "#to", range[3] ?? "");
    for (const event of ["cpu", "wall", "holders"]) {
      await chooseEvent(page, event);
      await assertAgrees(page, report(STALL, "--event", event, ...range));
    }
  }
});

pageTest("a finding sets the event, the range and the zoom, and the waiters are one click away", stall, async (page) => {
  const { findings } = report(STALL), { text, from, to, method } = findings.find(({ kind }) => kind === "stall");
  assert.deepEqual(await page.locator("#findings button").allTextContents(), findings.map((it) => `${it.kind}: ${it.text}`));
  await page.getByText(text).click();
  await loaded(page);
  assert.deepEqual(await address(page), { event: "holders", from: `${from}`, to: `${to}`, zoom: method, method });
  assert.equal(nameIn(await status(page)), "records.Troubles.refreshPrices");
  assert.ok(shareIn(await status(page)) > 50 && await isInView(page.locator("#cursor")));
  assert.equal(await page.locator("#findings [aria-current]").count(), 1);
  await chooseEvent(page, "wall");
  assert.match(await page.locator("#methods tbody tr").first().textContent(), /\[waiting for a lock]$/);
});

pageTest("a drag narrows every view and the heading, and a click brings back the whole", phases, async (page) => {
  const { from, to } = await drag(page, "#timeline-canvas", [0.85, 0.5], [0.3, 0.5]), part = report(PHASES, "--from", from, "--to", to);
  assert.ok((await page.textContent("#heading")).startsWith([part.samples, part.recorded_samples].map((it) => it.toLocaleString("en")).join(" of ")));
  await assertAgrees(page, part);
  await page.click("#timeline-canvas");
  await assertAgrees(page, report(PHASES));
});

pageTest("From takes what --from takes, or says what is wrong", phases, async (page) => {
  const timeOfDay = new Date(Date.parse(report(PHASES).started) + 1500).toLocaleTimeString("en-GB", { timeZone: "Asia/Kathmandu" });
  for (const text of ["-1", "500ms", "1s 250ms", timeOfDay]) {
    await type(page, "#from", text);
    assert.equal(await page.textContent("#range-problem"), "");
    const samples = Number((await page.textContent("#heading")).match(/^[\d,]+/)[0].replace(",", ""));
    // These ends are known only to the microsecond.
    assert.ok(Math.abs(samples - report(PHASES, `--from=${text}`).samples) <= 1, `${samples} from ${text}`);
  }
  await type(page, "#to", "1");
  for (const [text, problem] of [["2m", /^Nothing is in that range/], ["1,5", /^“1,5” is no time/], ["1.5", /^From must be before To/]]) {
    await type(page, "#from", text);
    assert.match(await page.textContent("#range-problem"), problem);
    assert.deepEqual([await page.inputValue("#from"), await page.getAttribute("#from", "aria-invalid")], [text, "true"]);
  }
});

pageTest("the timeline has the time of day, the pauses and the compilations", { file: `${process.env.JAVAC}/report.html` }, async (page) => {
  const { markers, started } = report(process.env.JAVAC), count = (kind) => markers.filter((it) => it.kind === kind).length.toLocaleString("en");
  assert.match(await page.textContent("#moment"), new RegExp(`^${count("pause")} pauses? of the collector.* · ${count("compilation")} compilations$`));
  const { from, to } = markers.findLast(({ kind }) => kind === "pause");
  await type(page, "#from", from.toFixed(6));
  await type(page, "#to", to.toFixed(6));
  const line = await pixels(page.locator("#pauses"), 13);
  assert.deepEqual([0.1, 0.4, 0.6].map((at) => line[Math.floor(at * line.length)].join() === "217,83,79,255"), [false, true, true]);
  await page.hover("#pauses");
  const [, time] = (await page.textContent("#moment")).match(/^([\d:.]+) · [\d.]+ s · 1 pause of/);
  const sinceStart = (Date.parse(`${started.slice(0, 10)}T${time}+05:45`) - Date.parse(started) + 86_400_000) % 86_400_000 / 1000;
  assert.ok(sinceStart >= from && sinceStart < to + 3, `${time} for ${from} s after ${started}`);
});

pageTest("a pool's lane and the heat map show a stall that recurs", { ...stall, hash: "#event=wall&heat=1" }, async (page) => {
  const { text, from } = report(STALL).findings.find(({ kind }) => kind === "stall"), times = Number(text.match(/(\d+) times/)[1]);
  const lane = await pixels(page.getByRole("img", { name: "pool-1-thread-* over time" }), 7);
  // The threads also meet briefly at the pool's own lock.
  assert.equal(lane.map((pixel) => pixel.join() === LOCK_WAIT ? "x" : " ").join("").match(/x{25,}/g).length, times);
  await page.selectOption("#lanes", "threads");
  assert.equal(await page.getByRole("img", { name: /^pool-1-thread-\d over/ }).count(), 6);

  const canvas = page.locator("#heat-canvas"), { width, height } = await canvas.boundingBox();
  const columns = Math.floor(Number((await drag(page, "#timeline-canvas", [0.9, 0.5], [0.999, 0.5])).to)) + 1;
  await page.click("#whole-time");
  const heatAt = async (time) => 255 - (await pixels(canvas, Math.floor(time % 1 * height)))[Math.floor((Math.floor(time) + 0.5) / columns * width)][2];
  // On a busy machine a cell between the stalls may be hot too, with threads that want a CPU.
  const between = await Promise.all([0.2, 0.35, 0.5].map((seconds) => heatAt(from - seconds)));
  assert.ok(await heatAt(from + 0.1) > 120 && Math.min(...between) < 120);
  assert.deepEqual(await drag(page, "#heat-canvas", [1.5 / columns, 0.51], [2.5 / columns, 0.25]), { event: "wall", from: "1.5", to: "2.26", lanes: "threads", heat: "1" });
});

pageTest("a store has a heat map, and goes by the time of day", store, async (page) => {
  assert.ok(await page.isVisible("#heat-canvas"));
  assert.match(await page.textContent("#heading"), /from \d{4}-\d\d-\d\d [\d:]+ to \d{4}-\d\d-\d\d [\d:]+ \+05:45.*nothing was recorded/);
  const { from, to = "" } = await drag(page, "#timeline-canvas", [0.75, 0.5], [1.01, 0.5]);
  assert.deepEqual([/^\d{4}-\d\d-\d\dT[\d:.]+$/.test(from), to], [true, ""]);
  await assertAgrees(page, report(STORE, "--from", from));
  await type(page, "#from", from.slice(11, 16));
  assert.match(await page.textContent("#range-problem"), /is in the recording 2 times/);
});

/** A copy of the store in which the last chunk comes so often that a reader must thin it. */
function crowdedStore() {
  const folder = `${STALL}/crowded`, last = readdirSync(`${STORE}/chunks`).sort().at(-1);
  cpSync(STORE, folder, { recursive: true });
  // A reader keeps 100,000 markers.
  for (let copy = Math.ceil(110_000 / report(STORE, "--from=-1h").markers.length); copy > 0; copy--) {
    const name = last.replace(/^\d+/, (position) => String(Number(position) + 10_000 * copy).padStart(position.length, "0"));
    cpSync(`${STORE}/chunks/${last}`, `${folder}/chunks/${name}`);
  }
  return folder;
}

const crowded = crowdedStore();
pageTest("a thinned store says so, and gives the command for a range", { file: written(`${crowded}.html`, "report", crowded) }, async (page) => {
  assert.match(await page.textContent("#heading"), /only a part of its samples is kept/);
  assert.match(await page.textContent("#moment"), /only a part of them is kept$/);
  const { to } = await drag(page, "#timeline-canvas", [0, 0.5], [0.25, 0.5]);
  const [, options] = (await page.textContent("#fuller-page")).match(/opjvm report DIR --format html (.*)/);
  const fuller = report(crowded, ...options.split(" "));
  assert.deepEqual([fuller.samples, fuller.warnings.some((it) => it.includes("only a part"))], [report(STORE, "--to", to).samples, false]);
});

pageTest("a part of a store takes no length", { file: written(`${STALL}/part.html`, "report", STORE, "--from=-1h"), hash: "#from=-0.1" }, async (page) => {
  assert.match(await page.textContent("#range-problem"), /only a part of a store, so give a time of day/);
});

test("a time before a store's first sample keeps its day", () => {
  const clock = new Clock({ tick: 1e6, last: 3600e3, date: Date.parse("2027-10-30T14:00Z"), offsets: [[0, 0]], isStore: true });
  assert.deepEqual([600e9, -85_800e9].map((time) => clock.brief(time)), ["14:10:00", "2027-10-29T14:10:00"]);
});

test("a time of day follows a change of the clocks", () => {
  const hour = 3600e3, date = Date.parse("2027-10-30T22:00Z");
  const clock = new Clock({ tick: 1e6, last: 6 * hour, date, offsets: [[0, 7200], [3 * hour, 3600]], isStore: true });
  assert.deepEqual(["1:30", "2:30+01:00", "3:30", "2027-10-31T01:30Z", "-1h", "1.5h"].map((text) => clock.parse(text) / 1e6 / hour), [1.5, 3.5, 4.5, 3.5, 5, 1.5]);
  assert.match(clock.parse("2:30"), /2 times.*2027-10-31T02:30:00\+02:00/);
  assert.equal(clock.brief(3.5e6 * hour), "2027-10-31T02:30:00+01:00");
  for (const wrong of ["25:00", "2027-02-30", "2pm", "1,5", "-", "5 parsecs", "Z"]) assert.match(clock.parse(wrong), /is no time/);
});
