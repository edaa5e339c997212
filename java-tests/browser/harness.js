// Opens pages in Chromium, reads them as a user would, and runs opjvm.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { amountText, percent } from "../../crates/opjvm/src/report/html/page/units.js";

const { CHROMIUM, OPJVM, OPJVM_TZ = "UTC" } = process.env;

export const ROW_HEIGHT = 17;
export const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

export const opjvm = (...args) => execFileSync(OPJVM, args.map(String),
  { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28, env: { ...process.env, TZ: OPJVM_TZ } });
export const report = (recording, ...filters) => JSON.parse(opjvm("report", recording, "--format", "json", ...filters));
export const methodOf = ({ methods }, name) => methods.find((method) => method.name === name);

/** Runs a command that writes a page, and returns the file. */
export function written(file, ...command) {
  opjvm(...command, "-o", file);
  return file;
}

export const loaded = (page) => page.locator("#views[aria-busy=false]").waitFor();

/** The page must say nothing on the console, and ask for nothing but itself. */
export function pageTest(name, { file, hash = "", ...options }, check) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1300, height: 1000 }, offline: true, ...options });
    const url = pathToFileURL(file).href, noise = [];
    page.setDefaultTimeout(15_000);
    page.on("console", (message) => noise.push(message.text()));
    page.on("pageerror", (error) => noise.push(error.stack));
    page.on("request", (request) => request.url().startsWith(url) || noise.push(request.url()));
    try {
      await page.goto(url + hash);
      await loaded(page);
      await check(page);
    } finally {
      await page.close();
      assert.deepEqual(noise, []);
    }
  });
}

export const address = (page) => page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
export const tableRow = (page, name) => page.locator("#methods tr", { has: page.getByText(name, { exact: true }) });
/** The amounts behind the shares of a row or a table. */
export const amountsIn = (place) => place.locator(".share").evaluateAll((cells) => cells.map((cell) => cell.title));

/** The frame under the cursor, as `name: figures`. */
export const status = (page) => page.$eval("#status", (it) => [...it.children].map((line) => line.textContent).join(": "));
export const nameIn = (frame) => frame.slice(0, frame.lastIndexOf(": "));
export const shareIn = (frame) => Number(frame.match(/([\d.]+)% of all/)[1]);

export async function press(page, ...keys) {
  for (const key of keys) await page.press("#graph", key);
  return status(page);
}

/** Presses a key in the graph until nothing changes, and returns each frame on the way. A real key for each would be slow. */
export const walk = (page, key) => page.$eval("#graph", (graph, key) => {
  const frames = [], cursor = document.getElementById("cursor"), lines = [...document.getElementById("status").children];
  for (let place; place !== cursor.style.cssText; graph.dispatchEvent(new KeyboardEvent("keydown", { key }))) {
    place = cursor.style.cssText;
    frames.push(lines.map((line) => line.textContent).join(": "));
  }
  return frames;
}, key);

/** The frames of a row of the graph, from the left. */
export async function row(page, depth) {
  await page.focus("#graph");
  await walk(page, "ArrowUp");
  await press(page, ...Array(depth).fill("ArrowDown"));
  return walk(page, "ArrowRight");
}

/** The red, green, blue and alpha of each pixel in a canvas's line, or without one in all its lines. */
export const pixels = (canvas, y) => canvas.evaluate((canvas, y) => {
  // Reading the page's own canvas twice would make Chromium give advice on the console.
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, y ?? 0, canvas.width, y === undefined ? canvas.height : 1);
  return Array.from({ length: data.length / 4 }, (_, at) => [...data.subarray(4 * at, 4 * at + 4)]);
}, y);

export async function cursorColour(page) {
  const [x, y] = await page.$eval("#cursor", (cursor) => [cursor.offsetLeft, cursor.offsetTop - cursor.closest("#graph").scrollTop]);
  return (await pixels(page.locator("#graph-canvas"), y + 1))[x + 1];
}

/** Whether nothing hides an element's top left corner. */
export const isInView = (element) => element.evaluate((it) => {
  const { left, top } = it.getBoundingClientRect(), onTop = document.elementFromPoint(left + 3, top + 3);
  return it.contains(onTop) || (it.id === "cursor" && onTop?.id === "graph-canvas");
});

export async function type(page, field, text) {
  await page.fill(field, text);
  await page.press(field, "Enter");
}

export async function chooseEvent(page, name) {
  await page.check(`#events [value="${name}"]`);
  await loaded(page);
}

/** A wait is cut to the microsecond, which may change an amount's last digit. */
export function assertAmounts(shown, { unit, event }, weights) {
  const isRight = (text, weight) => [-2e-4, 0, 2e-4].some((error) => text === amountText({ name: event, unit }, weight * (1 + error)));
  assert.ok(shown.length === weights.length && shown.every((text, at) => isRight(text, weights[at])), `${shown} for ${weights}`);
}

/** The heading, the graph and the table must have the figures of a report, which counts all threads and frames. */
export async function assertAgrees(page, expected) {
  for (const box of await page.locator("#idle-threads:visible, #jvm-threads:visible, #launchers").all()) await box.check();
  const heading = await page.textContent("#heading p"), samples = Number(heading.match(/^[\d,]+/)[0].replaceAll(",", ""));
  // Each thread's wait at either end is rounded.
  const rounding = expected.event === "wall" && expected.samples < expected.recorded_samples ? 2 * expected.threads.length : 0;
  assert.ok(Math.abs(samples - expected.samples) <= rounding, `${heading} for ${expected.samples}`);
  assertAmounts([heading.match(/ · ([\d,.]+ \w+)/)[1], (await press(page, "Escape")).match(/^all: (.*), 100.0% of all$/)[1]], expected, [expected.weight, expected.weight]);
  const isUnique = ({ name }) => expected.methods.filter((other) => other.name === name).length === 1;
  const byTotal = expected.methods.toSorted((one, other) => other.total_weight - one.total_weight);
  for (const method of [...expected.methods.filter(isUnique).slice(0, 2), byTotal.find(isUnique)]) {
    await page.fill("#search", method.name);
    const found = page.locator("#methods tr", { has: page.getByText(new RegExp(`^${method.name.replace(/\W/g, "\\$&")}(\\(.*| \\[.*)?$`)) });
    assertAmounts(await amountsIn(found), expected, [method.self_weight, method.total_weight]);
    const share = parseFloat(await found.locator(".share").nth(1).textContent());
    assert.ok(Math.abs(share - parseFloat(percent(method.total_weight, expected.weight))) < 0.11, `${method.name} has ${share}%`);
  }
  await page.fill("#search", "");
}

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate(() => window.axe.run());
  assert.deepEqual(violations.flatMap(({ id, nodes }) => nodes.slice(0, 3).map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`)), []);
  assert.ok(passes.some(({ id }) => id === "color-contrast"));
}
