// The chosen method: its callers and callees, its hot lines and its instructions.

import { byId, bytesText, element, percent, remark } from "./dom.js";
import { instructionsOf } from "./instructions.js";
import { methodCell, shareCell } from "./table.js";

/** @import { SampleSelection, Sum } from "./selection.js" */

const MAX_ROWS = 12;

/**
 * @param {SampleSelection} selection
 * @param {number} chosen
 * @param {(method: number) => void} choose
 */
export function showMethod(selection, chosen, choose) {
  const { nodes: { method, line, kind }, labels, data } = selection.profile, all = selection.totals[0];
  const { name, parameters, library } = data.functions[chosen];
  /** @type {(keyOf: (node: number) => number) => Sum[]} */
  const ownSums = (keyOf) => selection.sumBy((node) => method[node] === chosen ? keyOf(node) : -1);
  /** @type {(sum: Sum) => HTMLElement[]} */
  const call = ({ key, total }) => [shareCell(total, all), methodCell(labels[key], () => choose(key))];
  const [{ self, total } = { self: 0, total: 0 }] = ownSums(() => 0);
  const kinds = ownSums((node) => kind[node]).map((sum) => `${data.kinds[sum.key].name} ${percent(sum.total, all)}`);
  const callees = selection.sumBy((node) => method[selection.caller(node)] === chosen ? method[node] : -1);
  /** @type {(count: number) => string} */
  const amount = (count) => percent(count, all) + (data.isInBytes ? ` (${bytesText(count)})` : "");
  const pane = byId("method", HTMLElement);
  pane.replaceChildren(
    element("h2", {}, name + parameters),
    remark([`total ${amount(total)}, self ${amount(self)}`, kinds.join(", "), library].filter(Boolean).join(" · ")),
    ...listOf("Callers", ownSums((node) => method[selection.caller(node)]), call),
    ...listOf("Callees", callees, call),
    ...listOf("Hot lines: total and self", ownSums((node) => line[node]), (sum) =>
      [shareCell(sum.total, all), shareCell(sum.self, all), element("td", {}, data.lines[sum.key])]),
    element("h3", {}, "Instructions"),
    ...instructionsOf(selection, chosen),
  );
  pane.scrollTop = 0;
}

/** @type {(heading: string, sums: Sum[], cells: (sum: Sum) => HTMLElement[]) => HTMLElement[]} */
function listOf(heading, sums, cells) {
  const rows = sums.map((sum, place) => element("tr", { hidden: place >= MAX_ROWS }, ...cells(sum)));
  const more = element("button", { hidden: rows.length <= MAX_ROWS }, `Show all ${rows.length}`);
  more.onclick = () => {
    for (const row of rows) row.hidden = false;
    rows[MAX_ROWS].querySelector("button")?.focus();
    more.remove();
  };
  const table = element("table", { ariaLabel: heading }, element("tbody", {}, ...rows));
  return [element("h3", {}, heading), rows.length > 0 ? table : remark("None."), more];
}
