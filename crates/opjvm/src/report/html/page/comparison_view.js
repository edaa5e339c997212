// What the page shows of two recordings: red for what grew, blue for what shrank, and the table of changes.

import { Comparison, showChange, showRealChanges, sizeOf } from "./changes.js";
import { byId, element, legendEntry, remembering } from "./dom.js";
import { GROUP_COLOUR } from "./recording_view.js";
import { SortedTable, methodCell } from "./table.js";
import { bytesText, percent } from "./units.js";

/** @import { Branch } from "./call_tree.js" */
/** @import { Change } from "./changes.js" */
/** @import { Changes } from "./data.d.ts" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { Column } from "./table.js" */

/** @typedef {Change & {comparison: Comparison}} ChangeRow */

/** A frame whose share has changed by this part of itself has the full colour. */
const FULL_CHANGE = 0.3;
/** A frame has at least the first strength if it shares in its method's change, and else the second. */
const MIN_STRENGTH = 0.45, BYSTANDER_STRENGTH = 0.15;
const UNCHANGED_COLOUR = "#e9e9e9";

/** @type {(direction: number, strength: number) => string} */
const changeColour = (direction, strength) => `hsl(${direction > 0 ? 4 : 215} ${40 + 55 * strength}% ${93 - 29 * strength}%)`;

/** @type {(direction: number) => string} */
const verdictOf = (direction) => ["shrank", "", "grew"][direction + 1];

export class ComparisonView {
  #changes;
  /** @type {SortedTable<ChangeRow>} */
  #table = new SortedTable(byId("methods", HTMLElement), [
    {
      heading: "verdict",
      value: (row) => row.comparison.rank(row),
      cells: ({ direction }) => [element("td", { className: `figure ${verdictOf(direction)}` }, verdictOf(direction))],
    },
    ...changeColumns("self"),
    ...changeColumns("total"),
    { heading: "method", value: ({ label }) => label, cells: (row) => [methodCell(row.label, () => showChange(row))] },
  ], "verdict");
  #comparisonOf = remembering(/** @param {SampleSelection} selection */ (selection) => new Comparison(selection, this.#changes));

  /** @param {Changes} changes */
  constructor(changes) {
    this.#changes = changes;
    byId("method", HTMLElement).hidden = true;
    byId("legend", HTMLElement).append(
      legendEntry(changeColour(1, 1), "the method grew"),
      legendEntry(changeColour(-1, 1), "the method shrank"),
      legendEntry(changeColour(1, BYSTANDER_STRENGTH), "pale: it did so elsewhere"),
      legendEntry(UNCHANGED_COLOUR, "grey, or with ~: noise or other methods' changes explain it"),
    );
  }

  /** @type {(selection: SampleSelection, isListed: (method: number) => boolean, sort: string) => void} */
  list(selection, isListed, sort) {
    const comparison = this.#comparisonOf(selection), top = this.#changes.top ?? Infinity;
    const ranked = [...comparison.changes.values()].sort((one, other) => comparison.rank(other) - comparison.rank(one));
    const rows = ranked.filter(({ method, direction }, place) => (direction !== 0 || place < top) && isListed(method));
    this.#table.show(rows.map((change) => ({ ...change, comparison })), sort);
  }

  /** @param {SampleSelection} selection */
  showChosen(selection) {
    showRealChanges(this.#comparisonOf(selection), this.#changes.totals);
  }

  /**
   * Its hue is that of its method's verdict, so that it never opposes the table.
   * @param {Branch} branch
   */
  colour({ method, weights, tree: { selection } }) {
    const comparison = this.#comparisonOf(selection), change = comparison.changes.get(method);
    if (!change?.direction) return method < 0 ? GROUP_COLOUR : UNCHANGED_COLOUR;
    const [before, after] = weights.map((weight, side) => comparison.isInBytes ? weight : weight / (selection.totals[side] || 1));
    const size = Math.min(1, change.direction * (after - before) / Math.max(before, after) / FULL_CHANGE);
    return changeColour(change.direction, size <= 0 && change.total.direction === change.direction ? BYSTANDER_STRENGTH : Math.max(size, MIN_STRENGTH));
  }

  /** @type {(branch: Branch, zoomed: Branch) => string} */
  figures({ method, weights, depth, tree: { selection } }, zoomed) {
    const comparison = this.#comparisonOf(selection), direction = comparison.changes.get(method)?.direction ?? 0;
    /** @type {(texts: string[]) => string} */
    const both = ([before, after]) => `${before} before, ${after} after`;
    return [
      both(weights.map((weight, side) => comparison.isInBytes ? bytesText(weight) : percent(weight, selection.totals[side]))),
      depth > zoomed.depth && (zoomed.depth > 0 || zoomed.label !== "all") && `of the zoom ${both(weights.map((weight, side) => percent(weight, zoomed.weights[side])))}`,
      method >= 0 && `the method ${verdictOf(direction) || "has not really changed"}`,
    ].filter(Boolean).join(" · ");
  }
}

/** @type {(part: "self" | "total") => Column<ChangeRow>[]} */
function changeColumns(part) {
  /** @type {(heading: string, side: "before" | "after") => Column<ChangeRow>} */
  const share = (heading, side) => ({
    heading,
    name: `${part}-${side}`,
    value: (row) => row[part][side],
    cells: (row) => [element("td", { className: "figure" }, row.comparison.text(row[part][side]))],
  });
  return [share(`${part} before`, "before"), share("after", "after"), {
    heading: "change",
    name: `${part}-change`,
    value: (row) => row[part].after - row[part].before,
    cells: ({ [part]: shares, comparison }) => [element("td", { className: `figure ${verdictOf(shares.direction) || "faint"}` },
      `${shares.direction ? "" : "~ "}${shares.after < shares.before ? "−" : "+"}${comparison.text(sizeOf(shares)).replace("%", "")}`)],
  }];
}
