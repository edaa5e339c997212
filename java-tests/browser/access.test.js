// Checks that the pages can be read and used by anyone, and in Firefox. PageIT makes the recordings.

import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { ROW_HEIGHT, assertAccessible, isInView, loaded, nameIn, pageTest, pixels, press, status, written } from "./harness.js";

const { FIREFOX, PHASES, EARLIER, STALL } = process.env;
const diff = written(`${PHASES}/access.html`, "diff", EARLIER, PHASES);

for (const colorScheme of ["light", "dark"]) {
  pageTest(`the ${colorScheme} theme is accessible`, { file: `${STALL}/report.html`, hash: "#event=wall&heat=1&search=Troubles&from=x", colorScheme }, async (page) => {
    await assertAccessible(page);
    await page.locator("#findings button").first().click();
    await loaded(page);
    await assertAccessible(page);
  });
  pageTest(`so are its instructions`, { file: `${PHASES}/report.html`, hash: "#search=demo&method=demo.Mixer.mix", colorScheme }, assertAccessible);
  pageTest(`so is its comparison`, { file: diff, hash: "#own=1", colorScheme }, assertAccessible);
}

const luminance = (colour) => colour.slice(0, 3).map((it) => (it / 255) ** 2.2).reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0.05);

pageTest("it fits 800 pixels, and in the dark the cursor stands out", { file: `${PHASES}/report.html`, viewport: { width: 800, height: 600 }, colorScheme: "dark" }, async (page) => {
  assert.ok(await page.$eval("html", (html) => html.scrollWidth <= html.clientWidth));
  assert.match(await page.$eval("body", (body) => getComputedStyle(body).backgroundColor), /^rgb\(\d\d, \d\d, \d\d\)$/);
  const border = await page.$eval("#cursor", (cursor) => getComputedStyle(cursor).borderTopColor.match(/\d+/g).map(Number));
  for (let depth = 1; depth < 5; depth++) {
    await press(page, "ArrowDown");
    const frame = (await pixels(page.locator("#graph-canvas"), depth * ROW_HEIGHT + 1))[1];
    assert.ok(await isInView(page.locator("#cursor")) && luminance(frame) / luminance(border) >= 3);
  }
});

// Playwright needs commands that only its own build of Firefox has.
test("it loads and zooms in Firefox", async () => {
  const browser = await puppeteer.launch({ browser: "firefox", executablePath: FIREFOX, defaultViewport: { width: 1300, height: 1000 } });
  try {
    const page = await browser.newPage(), errors = [], shown = (event) => page.waitForSelector(`#views[aria-busy=false] [value=${event}]:checked`);
    page.on("pageerror", (error) => errors.push(error.message));
    await page.goto(`${pathToFileURL(`${STALL}/report.html`)}#heat=1`);
    await shown("cpu");
    await page.click("#events [value=wall]");
    await shown("wall");
    await page.click("#graph-canvas", { offset: { x: 5, y: 1.5 * ROW_HEIGHT } });
    assert.match(await status(page), /^java\.lang\.Thread\.run: .*100.0% of the zoom/);
    assert.ok((await pixels(await page.$("#graph-canvas"), ROW_HEIGHT + 1)).at(-3)[3] > 0);
    await page.reload();
    await shown("wall");
    assert.deepEqual([nameIn(await status(page)), errors], ["java.lang.Thread.run", []]);
  } finally {
    await browser.close();
  }
});
