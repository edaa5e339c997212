// Opens pages in Chromium, and runs opjvm.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { CHROMIUM, OPJVM, RECORDING } = process.env;

export const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

export const opjvm = (...args) => execFileSync(OPJVM, args.map(String), { encoding: "utf8", stdio: "pipe" });
export const tableRow = (page, name) => page.locator("#methods tr", { has: page.getByText(name, { exact: true }) });

/** The page must say nothing on the console, and ask for nothing but itself. */
export function pageTest(name, { file = `${RECORDING}/report.html`, make, ...options }, check) {
  test(name, async () => {
    make?.();
    const page = await browser.newPage({ viewport: { width: 1300, height: 1000 }, offline: true, ...options });
    const url = pathToFileURL(file).href, noise = [];
    page.on("console", (message) => noise.push(message.text()));
    page.on("pageerror", (error) => noise.push(error.stack));
    page.on("request", (request) => request.url() === url || noise.push(request.url()));
    await page.goto(url);
    await page.locator("#loading", { hasText: "Loading" }).waitFor({ state: "detached" });
    assert.deepEqual(noise, []);
    await check(page);
    assert.deepEqual(noise, []);
    await page.close();
  });
}
