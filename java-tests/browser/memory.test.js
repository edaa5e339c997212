// Checks the pages of memory against `opjvm report`. MemoryReportsIT makes the recordings.

import assert from "node:assert/strict";
import { bytesText } from "../../crates/opjvm/src/report/html/page/dom.js";
import { opjvm, pageTest, tableRow } from "./harness.js";

const { RECORDING, EARLIER } = process.env;

const report = (event) => JSON.parse(opjvm("report", RECORDING, "--event", event, "--format", "json"));
const written = (file, ...command) => ({ file: `${RECORDING}/${file}`, make: () => opjvm(...command, "-o", `${RECORDING}/${file}`) });
const titles = (row) => row.locator(".share").evaluateAll((cells) => cells.map((cell) => cell.title));

pageTest("a method's self is the bytes that it allocated, and a class is a frame", {}, async (page) => {
  const { weight, methods: [churn], classes: [longs] } = report("alloc");
  assert.equal(await page.textContent("#status"), `all: ${bytesText(weight)}, 100.0%`);
  assert.deepEqual(await titles(tableRow(page, "records.Hoard.churn")), [churn.self_weight, churn.total_weight].map(bytesText));
  assert.deepEqual(await titles(tableRow(page, "long[]")), ["0 B", bytesText(longs.weight)]);
  assert.match(await page.textContent("#method"), /^records\.Hoard\.churn.*self [\d.]+% \(\d+ MiB\).*Hot lines.*%Hoard\.java:\d+/);
  assert.match(await page.textContent("#legend"), /allocated class/);
  assert.doesNotMatch(await page.textContent("#tiers"), /class/);
  assert.ok(await page.isHidden("#sites"));
});

pageTest("the sites that hold memory have their growth and ages", written("live.html", "report", RECORDING, "--event", "live"), async (page) => {
  const [leak] = report("live").sites;
  const cells = await page.locator("#sites tbody tr").first().locator("td").allTextContents();
  assert.equal(cells[0], bytesText(leak.weight));
  assert.match(cells.slice(1).join("|"), /^[▁-█]+\|grows, .*\|ages .*\|int\[] in records\.Hoard\.leak at Hoard\.java:\d+$/);
  assert.ok(await page.isVisible("#sites"));
});

pageTest("a comparison is in bytes", written("diff.html", "diff", EARLIER, RECORDING, "--event", "live"), async (page) => {
  assert.match(await page.textContent("#status"), /^all: [\d.]+ MiB before, [\d.]+ MiB after/);
  assert.match(await page.locator("#methods tbody tr").first().textContent(), /MiB\+[\d.]+ MiBrecords\.Hoard\.leak$/);
});
