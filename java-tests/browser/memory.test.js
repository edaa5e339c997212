// Checks the pages of memory against `opjvm report`. MemoryReportsIT makes the recordings.

import assert from "node:assert/strict";
import { bytesText } from "../../crates/opjvm/src/report/html/page/units.js";
import { amountsIn, assertAccessible, assertAgrees, chooseEvent, nameIn, pageTest, report, status, tableRow, type, written } from "./harness.js";

const { RECORDING, EARLIER } = process.env;
const first = { file: `${RECORDING}/report.html` };

pageTest("each event has the figures of report, in the whole recording and in a range", first, async (page) => {
  for (const range of [[], ["--from", "1"]]) {
    await type(page, "#from", range[1] ?? "");
    for (const event of ["alloc", "live", "malloc", "native-live"]) {
      await chooseEvent(page, event);
      await assertAgrees(page, report(RECORDING, "--event", event, ...range));
    }
  }
});

pageTest("a method's self is the bytes that it allocated, and a class is a frame", first, async (page) => {
  const { classes: [longs] } = report(RECORDING);
  assert.deepEqual(await amountsIn(tableRow(page, "long[]")), ["0 B", bytesText(longs.weight)]);
  assert.match(await page.textContent("#method"), /^records\.Hoard\.churn.*self [\d.]+% \(\d+ MiB\).*Hot lines.*%Hoard\.java:\d+/);
  assert.match(await page.textContent("#legend"), /allocated class/);
  assert.doesNotMatch(await page.textContent("#states"), /class/);
  assert.ok(await page.isHidden("#sites"));
});

pageTest("the sites that hold memory have their growth and ages", { file: written(`${RECORDING}/live.html`, "report", RECORDING, "--event", "live") }, async (page) => {
  const [leak] = report(RECORDING, "--event", "live").sites, row = page.locator("#sites tbody tr").first();
  const cells = await row.locator("td").allTextContents();
  assert.equal(cells[0], bytesText(leak.weight));
  assert.match(cells.slice(1).join("|"), /^[▁-█]+\|grows, .*\|ages .*\|int\[] in records\.Hoard\.leak at Hoard\.java:\d+$/);
  await row.getByRole("button").click();
  assert.equal(nameIn(await status(page)), "records.Hoard.leak");
  await assertAccessible(page);
});

pageTest("a comparison is in bytes", { file: written(`${RECORDING}/diff.html`, "diff", EARLIER, RECORDING, "--event", "live") }, async (page) => {
  assert.match(await status(page), /^all: [\d.]+ MiB before, [\d.]+ MiB after/);
  assert.match(await page.locator("#methods tbody tr").first().textContent(), /^grew.*MiB\+[\d.]+ MiBrecords\.Hoard\.leak$/);
});
