// What the page shows of one recording: colours by kind of frame, the table of methods, and the chosen one.

import { changeView } from "./address.js";
import { byId, legendEntry, remark, remembering } from "./dom.js";
import { showMethod } from "./method.js";
import { SortedTable, amountCells, methodCell } from "./table.js";
import { percent } from "./units.js";

/** @import { Branch } from "./call_tree.js" */
/** @import { SampleSelection, Sum } from "./selection.js" */

export const GROUP_COLOUR = "#d8dce1";

export class RecordingView {
  #pane = byId("method", HTMLElement);
  /** @type {SortedTable<Sum & {selection: SampleSelection}>} */
  #table = new SortedTable(byId("methods", HTMLElement), [
    { heading: "self", span: 2, value: (sum) => sum.self, cells: (sum) => amountCells(sum.selection, sum.self) },
    { heading: "total", span: 2, value: (sum) => sum.total, cells: (sum) => amountCells(sum.selection, sum.total) },
    {
      heading: "method",
      value: ({ selection, key }) => selection.profile.labels[key],
      cells: ({ selection, key }) => [methodCell(selection.profile.labels[key], () => this.#open(selection, key))],
    },
  ], "self");
  /** The largest total comes first. */
  #methodsOf = remembering(/** @param {SampleSelection} selection */ (selection) => {
    const { nodes: { kind, method }, kinds } = selection.profile, used = new Set(kind.subarray(1));
    byId("legend", HTMLElement).replaceChildren(...kinds.filter((_, it) => used.has(it)).map((it) => legendEntry(it.colour, it.name)),
      legendEntry("var(--thin)", "too thin to tell apart"));
    return selection.sumBy((node) => method[node]).map((sum) => ({ ...sum, selection }));
  });

  constructor() {
    this.#pane.onkeydown = ({ key }) => {
      if (key === "Escape") this.#table.focus();
    };
  }

  /** @type {(selection: SampleSelection, isListed: (method: number) => boolean, sort: string) => void} */
  list(selection, isListed, sort) {
    this.#table.show(this.#methodsOf(selection).filter(({ key }) => isListed(key)), sort);
  }

  /**
   * Without a label, it is the program's hottest method.
   * @type {(selection: SampleSelection, label: string) => void}
   */
  showChosen(selection, label) {
    const { profile } = selection, methods = this.#methodsOf(selection), isNamed = profile.named(label);
    const bySelf = methods.toSorted((one, other) => other.self - one.self);
    const chosen = label ? methods.find(({ key }) => isNamed[key]) : bySelf.find(({ key }) => profile.data.functions[key].isOwn) ?? bySelf.at(0);
    if (chosen) showMethod(selection, chosen.key, (other) => this.#open(selection, other));
    else this.#pane.replaceChildren(remark(label ? `${label} has no samples in this view.` : "No samples are in view."));
  }

  /**
   * The keys go on from there, and on a narrow screen it comes into view.
   * @type {(selection: SampleSelection, method: number) => void}
   */
  #open(selection, method) {
    changeView({ method: selection.profile.labels[method] });
    this.#pane.focus({ preventScroll: true });
    this.#pane.querySelector("h3")?.scrollIntoView({ block: "nearest" });
    this.#pane.querySelector("h2")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Branch} branch */
  colour({ kinds: [largest], tree }) {
    return largest ? tree.profile.kinds[largest[0]].colour : GROUP_COLOUR;
  }

  /** @type {(branch: Branch, zoomed: Branch) => string} */
  figures({ weight, kinds, depth, tree: { profile, selection: { totals: [all] } } }, zoomed) {
    const isZoomed = zoomed.depth > 0 || zoomed.label !== "all";
    const shares = [profile.amountText(weight), `${percent(weight, all)} of all`, isZoomed && depth >= zoomed.depth && `${percent(weight, zoomed.weight)} of the zoom`];
    const mix = kinds.map(([kind, part]) => `${kinds.length > 1 ? `${percent(part, weight)} ` : ""}${profile.kinds[kind].name}`);
    return [shares.filter(Boolean).join(", "), mix.join(", ")].filter(Boolean).join(" · ");
  }
}
