// What the page shows of two recordings: red for what grew, blue for what shrank, and the table of changes.

import { byId, bytesText, element, legendEntry, percent } from "./dom.js";
import { GROUP_COLOUR } from "./recording_view.js";
import { SortedTable } from "./table.js";

/** @import { Branch } from "./call_tree.js" */
/** @import { Change, Shares } from "./data.d.ts" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { Column } from "./table.js" */

/** A frame whose share has changed by this part of itself has the full colour. */
const FULL_CHANGE = 0.3;
/** A real change has at least the first strength, and noise at most the second. */
const MIN_REAL_STRENGTH = 0.45, MAX_NOISE_STRENGTH = 0.15;

/** @type {(hasGrown: boolean, strength: number) => string} */
const changeColour = (hasGrown, strength) => `hsl(${hasGrown ? 4 : 215} ${40 + 55 * strength}% ${93 - 29 * strength}%)`;

/** @type {(change: Change) => boolean} */
const isRealChange = ({ self, total }) => [self, total].some(([, , isReal]) => isReal);

export class ComparisonView {
  #selection;
  #changes;
  #table;

  /**
   * @param {SampleSelection} selection
   * @param {[number, Change][]} changes
   */
  constructor(selection, changes) {
    const { labels, data: { isInBytes } } = selection.profile, largest = isInBytes ? Math.max(...selection.totals) : 100;
    this.#selection = selection;
    this.#changes = new Map(changes);
    this.#table = new SortedTable(byId("methods", HTMLElement), [
      ...changeColumns("self", isInBytes, largest),
      ...changeColumns("total", isInBytes, largest),
      { heading: "method", value: ([method]) => labels[method], cell: ([method]) => element("td", {}, labels[method]) },
    ], 2);
    byId("method", HTMLElement).hidden = true;
    byId("widths-label", HTMLElement).hidden = false;
    byId("legend", HTMLElement).append(
      legendEntry(changeColour(true, 1), "grew"),
      legendEntry(changeColour(false, 1), "shrank"),
      legendEntry(changeColour(true, MAX_NOISE_STRENGTH), "pale, or with ~: noise or other methods' changes explain it"),
    );
  }

  /** @param {SampleSelection} selection */
  select(selection) {
    this.#selection = selection;
  }

  /** @param {(method: number) => boolean} isListed */
  list(isListed) {
    this.#table.show([...this.#changes].filter(([method]) => isListed(method)));
  }

  /** @param {Branch} branch */
  colour(branch) {
    const { totals, profile: { data: { isInBytes } } } = this.#selection;
    const [before, after] = isInBytes ? branch.samples : totals.map((all, recording) => branch.samples[recording] / (all || 1));
    if (branch.method < 0) return GROUP_COLOUR;
    const size = Math.min(1, Math.abs(after - before) / Math.max(before, after) / FULL_CHANGE);
    const isReal = this.#isReal(branch) && before !== after;
    return changeColour(after > before, isReal ? Math.max(size, MIN_REAL_STRENGTH) : size * MAX_NOISE_STRENGTH);
  }

  /** @param {Branch} branch */
  describe(branch) {
    const { totals, profile: { data: { isInBytes } } } = this.#selection;
    const [before, after] = branch.samples.map((count, recording) => isInBytes ? bytesText(count) : percent(count, totals[recording]));
    const verdict = branch.method < 0 ? "" : ` · the method's change is ${this.#isReal(branch) ? "real" : "noise, or comes from other methods"}`;
    return `${branch.label}: ${before} before, ${after} after${verdict}`;
  }

  /** @param {Branch} branch */
  #isReal({ method }) {
    const change = this.#changes.get(method);
    return change !== undefined && isRealChange(change);
  }
}

/**
 * No change is above `largest`.
 * @type {(part: keyof Change, isInBytes: boolean, largest: number) => Column<[number, Change]>[]}
 */
function changeColumns(part, isInBytes, largest) {
  /** @type {(heading: string, recording: 0 | 1) => Column<[number, Change]>} */
  const share = (heading, recording) => ({
    heading,
    value: ([, change]) => change[part][recording],
    cell: ([, change]) => element("td", { className: "figure" }, isInBytes ? bytesText(change[part][recording]) : percent(change[part][recording], 100)),
  });
  return [share(`${part} before`, 0), share("after", 1), {
    heading: "change",
    // Real changes in this column come first, then those in the other, and then noise.
    value: ([, change]) => {
      const [before, after, isReal] = change[part];
      return Math.abs(after - before) + largest * (Number(isReal) + Number(isRealChange(change)));
    },
    cell: ([, change]) => changeCell(change[part], isInBytes ? bytesText : (points) => points.toFixed(1)),
  }];
}

/** @type {(shares: Shares, text: (size: number) => string) => HTMLTableCellElement} */
const changeCell = ([before, after, isReal], text) => element("td",
  { className: `figure ${!isReal ? "faint" : after > before ? "grew" : "shrank"}` },
  `${isReal ? "" : "~ "}${after < before ? "−" : "+"}${text(Math.abs(after - before))}`);
