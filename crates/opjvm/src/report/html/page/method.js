// The chosen method: its callers and callees, its hot lines and its instructions.

import { byId, element, remark } from "./dom.js";
import { instructionsOf } from "./instructions.js";
import { foldedTable, methodCell, shareCell } from "./table.js";
import { percent } from "./units.js";

/** @import { SampleSelection, Sum } from "./selection.js" */

const SHOWN_ROWS = 12;

/**
 * @param {SampleSelection} selection
 * @param {number} chosen
 * @param {(method: number) => void} choose
 */
export function showMethod(selection, chosen, choose) {
  const { profile, totals: [all] } = selection, { nodes: { method, line, kind }, labels, data, kinds } = profile;
  const { name, parameters, library } = data.functions[chosen], lineCount = data.lines.length + 1;
  /** @type {(keyOf: (node: number) => number) => Sum[]} */
  const ownSums = (keyOf) => selection.sumBy((node) => method[node] === chosen ? keyOf(node) : -1);
  /**
   * A method and a line as one key. As in `--callers`, a call of the method by itself is in no list.
   * @type {(node: number, hasLine: boolean) => number}
   */
  const callKey = (node, hasLine) => node === 0 || method[node] === chosen ? -1 : method[node] * lineCount + (hasLine ? line[node] + 1 : 0);
  /** @type {(sum: Sum) => HTMLElement[]} */
  const callCells = ({ key, total }) => {
    const other = Math.floor(key / lineCount), at = data.lines[key % lineCount - 1];
    return [shareCell(selection, total), methodCell(labels[other], () => choose(other), at ? ` at ${at}` : "")];
  };
  /** @type {(heading: string, ownHeading: string, direct: Sum[], own: Sum[]) => HTMLElement[]} */
  const callLists = (heading, ownHeading, direct, own) => [
    ...listOf(heading, direct, callCells),
    ...own.some(({ key, total }, place) => key !== direct[place]?.key || total !== direct[place].total) ? listOf(ownHeading, own, callCells) : [],
  ];
  /** @type {(weight: number) => string} */
  const amount = (weight) => percent(weight, all) + (profile.event.unit && ` (${profile.amountText(weight)})`);

  const [{ self, total } = { self: 0, total: 0 }] = ownSums(() => 0), nearest = nearestOwnOrChosen(selection, chosen);
  const mix = ownSums((node) => kind[node]).map((sum) => `${kinds[sum.key].name} ${percent(sum.total, all)}`);
  const pane = byId("method", HTMLElement);
  pane.replaceChildren(
    element("h2", {}, name + parameters),
    remark([`total ${amount(total)}, self ${amount(self)}`, mix.join(", "), library].filter(Boolean).join(" · ")),
    ...callLists("Callers", "Nearest own callers",
      ownSums((node) => callKey(selection.caller(node), true)), ownSums((node) => callKey(nearest[node], true))),
    ...callLists("Callees", "Nearest own callees",
      selection.sumBy((node) => method[selection.caller(node)] === chosen ? callKey(node, false) : -1),
      selection.sumBy((node) => method[nearest[node]] === chosen && profile.isOwn(node) ? callKey(node, false) : -1)),
    ...listOf("Hot lines: total and self", ownSums((node) => line[node]), (sum) =>
      [shareCell(selection, sum.total), shareCell(selection, sum.self), element("td", {}, data.lines[sum.key])]),
    element("h3", {}, "Instructions"),
    ...instructionsOf(selection, chosen),
  );
  pane.scrollTop = 0;
}

/**
 * For each node, the nearest above it that is one of the program's own methods or the chosen one, or else the root.
 * @type {(selection: SampleSelection, chosen: number) => Int32Array}
 */
function nearestOwnOrChosen(selection, chosen) {
  const { profile } = selection, nearest = new Int32Array(profile.nodes.count);
  for (let node = 1; node < nearest.length; node++) {
    const caller = selection.caller(node);
    nearest[node] = caller === 0 || profile.nodes.method[caller] === chosen || profile.isOwn(caller) ? caller : nearest[caller];
  }
  return nearest;
}

/** @type {(heading: string, sums: Sum[], cells: (sum: Sum) => HTMLElement[]) => HTMLElement[]} */
function listOf(heading, sums, cells) {
  const rows = sums.map((sum) => element("tr", {}, ...cells(sum)));
  return [element("h3", {}, heading), ...rows.length > 0 ? foldedTable({ ariaLabel: heading }, rows, SHOWN_ROWS) : [remark("None.")]];
}
