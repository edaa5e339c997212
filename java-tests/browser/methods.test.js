// Drives the table of methods and the chosen method. PageIT makes the recordings.

import assert from "node:assert/strict";
import { amountsIn, assertAmounts, isInView, methodOf, opjvm, pageTest, report, tableRow, written } from "./harness.js";

const { PHASES, JAVAC } = process.env;
const phases = { file: `${PHASES}/report.html` }, javac = { file: `${JAVAC}/report.html` };
const whole = report(PHASES);
const list = (page, name) => page.getByRole("table", { name, exact: true });
const rowsOf = (table) => table.locator("tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

pageTest("the table sorts, the keys go through it, and a method has its calls and lines", phases, async (page) => {
  await page.locator("#methods th").getByRole("button", { name: "total" }).press("Enter");
  const { self_weight, total_weight } = methodOf(whole, "java.lang.Thread.run");
  assertAmounts(await amountsIn(tableRow(page, "java.lang.Thread.run").and(page.locator(":first-child"))), whole, [self_weight, total_weight]);
  const [first, second] = await page.locator("#methods td button").allTextContents();
  for (const key of ["Tab", "Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.ok((await page.textContent("#method h2")).startsWith(second));
  for (const key of ["Escape", "ArrowUp"]) await page.keyboard.press(key);
  assert.equal(await page.textContent(":focus"), first);
  await page.check("#own");
  assert.match(await page.locator("#methods td button").first().textContent(), /^(demo|records)\./);
  await tableRow(page, "demo.Hot.outer").getByRole("button").press("Enter");
  await list(page, "Callees").getByText("demo.Mixer.mix").click();
  assert.equal(await page.textContent("#method h2"), "demo.Mixer.mix(long)");
  const line = whole.lines.find((it) => it.file === "demo/Mixer.java" && it.line === 8);
  assertAmounts(await amountsIn(list(page, "Hot lines: total and self").locator("tr", { hasText: "Mixer.java:8" })), whole, [line.total_weight, line.self_weight]);
});

pageTest("a sort shows the top of the table", javac, async (page) => {
  await page.$eval("#methods", (pane) => pane.scrollTo(0, 1500));
  await page.locator("#methods th").getByRole("button", { name: "total" }).click();
  assert.equal(await page.$eval("#methods", (pane) => pane.scrollTop), 0);
});

pageTest("an inlined method has its own instructions, the hottest first, and says what is left", { ...phases, hash: "#method=demo.Mixer.mix" }, async (page) => {
  for (const button of (await page.getByRole("button", { name: "Show all" }).all()).reverse()) await button.click();
  const rows = await rowsOf(page.locator(".code").first()), runs = [];
  for (const [share, text] of rows) {
    if (text.includes(".java:")) runs.push({ position: text, share: 0 });
    else runs.at(-1).share += parseFloat(share) || 0;
  }
  assert.ok(runs.every(({ position }) => position.startsWith("Mixer.mix (Mixer.java:")), JSON.stringify(runs));
  assert.ok(runs.every(({ share }) => share <= runs[0].share + 0.3), JSON.stringify(runs));
  assert.ok(rows.some(([, , text]) => text?.includes("imul")));
  const text = await page.textContent("#method"), left = Number(text.match(/Not shown: ([\d.]+)%|have all of its self/)[1] ?? 0);
  const listed = (await page.locator("#method p b").allTextContents()).reduce((sum, share) => sum + parseFloat(share), 0);
  assert.ok(Math.abs(listed + left - Number(text.match(/self ([\d.]+)%/)[1])) < 0.4, text);
});

// The JDK's methods are called through others of the JDK, and the compiler's scanner calls itself through its visitors.
const ownPage = written(`${JAVAC}/own.html`, "report", JAVAC, "--own", "real");
for (const method of ["com.sun.tools.javac.comp.Attr.attribTree", "com.sun.tools.javac.tree.TreeScanner.scan"]) {
  const { methods } = report(JAVAC), overloads = methods.filter(({ name }) => name === method);
  const label = method + (overloads.length > 1 ? overloads.toSorted((one, other) => other.total - one.total)[0].parameters : "");
  pageTest(`the callers of ${method} are those of --callers`, { file: ownPage, hash: `#launchers=1&method=${label}` }, async (page) => {
    await page.getByRole("button", { name: "Show all" }).first().click();
    const expected = report(JAVAC, "--callers", label), shown = await rowsOf(list(page, "Callers"));
    const places = expected.callers.map(({ name, file, line }) => name + (file ? ` at ${file.split("/").at(-1)}:${line}` : ""));
    assert.deepEqual(shown.map(([, place]) => place.replace(/\(.*\)/, "")).sort(), places.sort());
    assertAmounts(await amountsIn(list(page, "Callers")), expected, expected.callers.map(({ weight }) => weight));
    const [, share, place] = opjvm("report", JAVAC, "--own", "real", "--callers", label).match(/own methods\n *([\d.]+%) {2}(.*)/);
    assert.deepEqual((await rowsOf(list(page, "Nearest own callers")))[0], [share, place]);
  });
}

pageTest("a recursive method is not its own caller", { file: `${process.env.DEEP}/report.html`, hash: "#method=records.Deep.descend" }, async (page) => {
  const names = await list(page, "Callers").or(list(page, "Callees")).getByRole("button").allTextContents();
  assert.ok(names.length > 0 && !names.includes("records.Deep.descend"), `${names}`);
});

pageTest("the focus stays in view after Show more and Show all",
  { ...javac, hash: "#method=com.sun.tools.javac.comp.Attr.attribTree", viewport: { width: 800, height: 600 }, colorScheme: "dark" }, async (page) => {
    const showAll = page.getByRole("button", { name: "Show all" });
    for (const button of [page.getByRole("button", { name: "Show more" }), showAll.first()]) {
      await button.press("Enter");
      assert.ok(await isInView(page.locator("tbody :focus")));
    }
    await page.locator("#methods td button").nth(100).focus();
    for (let step = 0; step < 40; step++) await page.keyboard.press("ArrowUp");
    assert.ok(await isInView(page.locator("#methods :focus")));
  });
