// What the page shows of one recording: colours by kind of frame, the table of methods, and the chosen one.

import { byId, legendEntry, percent, remark, countText } from "./dom.js";
import { showMethod } from "./method.js";
import { SortedTable, methodCell, shareCell } from "./table.js";

/** @import { Branch } from "./call_tree.js" */
/** @import { SampleSelection, Sum } from "./selection.js" */

export const GROUP_COLOUR = "#d8dce1";

export class RecordingView {
  #pane = byId("method", HTMLElement);
  /** @type {Sum[]} */
  #methods = [];
  /** @type {SortedTable<Sum>} */
  #table;
  #selection;
  /** @type {number | undefined} */
  #chosen;

  /** @param {SampleSelection} selection */
  constructor(selection) {
    this.#selection = selection;
    const { labels, data, nodes } = selection.profile;
    this.#table = new SortedTable(byId("methods", HTMLElement), [
      { heading: "self", value: (sum) => sum.self, cell: (sum) => shareCell(sum.self, this.#selection.totals[0]) },
      { heading: "total", value: (sum) => sum.total, cell: (sum) => shareCell(sum.total, this.#selection.totals[0]) },
      { heading: "method", value: (sum) => labels[sum.key], cell: (sum) => methodCell(labels[sum.key], () => this.#open(sum.key)) },
    ], 0);
    this.#pane.onkeydown = ({ key }) => {
      if (key === "Escape") this.#table.focus();
    };
    const used = new Set(nodes.kind.subarray(1));
    byId("legend", HTMLElement).append(...data.kinds.filter((_, kind) => used.has(kind)).map((it) => legendEntry(it.colour, it.name)));
  }

  /** @param {SampleSelection} selection */
  select(selection) {
    const { method } = selection.profile.nodes;
    this.#selection = selection;
    this.#methods = selection.sumBy((node) => method[node]).sort((one, other) => other.self - one.self);
    const hottest = this.#methods.find(({ key }) => selection.profile.data.functions[key].isOwn) ?? this.#methods.at(0);
    const chosen = this.#chosen ?? hottest?.key;
    if (chosen !== undefined) showMethod(selection, chosen, (other) => this.#open(other));
    else this.#pane.replaceChildren(remark("No samples are in view."));
  }

  /** @param {(method: number) => boolean} isListed */
  list(isListed) {
    this.#table.show(this.#methods.filter(({ key }) => isListed(key)));
  }

  /** @param {number} method */
  choose(method) {
    this.#chosen = method;
    showMethod(this.#selection, method, (other) => this.#open(other));
  }

  /**
   * The keys go on from there, and on a narrow screen it comes into view.
   * @param {number} method
   */
  #open(method) {
    this.choose(method);
    this.#pane.focus();
  }

  /** @param {Branch} branch */
  colour({ kinds: [largest] }) {
    return largest ? this.#selection.profile.data.kinds[largest[0]].colour : GROUP_COLOUR;
  }

  /** @param {Branch} branch */
  describe({ label, weight, kinds }) {
    const shares = kinds.map(([kind, samples]) =>
      `${kinds.length > 1 ? `${percent(samples, weight)} ` : ""}${this.#selection.profile.data.kinds[kind].name}`);
    return [`${label}: ${countText(weight)}, ${percent(weight, this.#selection.totals[0])}`, shares.join(", ")].filter(Boolean).join(" · ");
  }
}
