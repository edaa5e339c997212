// How each method has changed in the samples that are in view, and the list of the real changes.

import { NO_ZOOM, changeView } from "./address.js";
import { byId, element, remark } from "./dom.js";
import { Part } from "./profile.js";
import { SampleSelection } from "./selection.js";
import { bytesText, percent } from "./units.js";

/** @import { Changes, MethodName } from "./data.d.ts" */

/**
 * In percent, or for memory in bytes. The direction is 1 or -1 for a real change, and 0 for any other.
 * @typedef {{before: number, after: number, direction: number}} Shares
 */
/**
 * Its direction is that of the shares that rank it, as in the text.
 * @typedef {{method: number, label: string, self: Shares, total: Shares, direction: number}} Change
 */

const LISTED_CHANGES = 5;

/** @type {(method: MethodName) => string} */
const methodKey = ({ name, parameters, library }) => `${name}\t${parameters}\t${library}`;

/** @type {(shares: Shares) => number} */
export const sizeOf = ({ before, after }) => Math.abs(after - before);

export class Comparison {
  #isByTotal;

  /**
   * @param {SampleSelection} selection
   * @param {Changes} changes
   */
  constructor({ profile, narrowing, totals, inRange }, { verdicts, isByTotal }) {
    /** @type {(part: number) => boolean} */
    const isAbsent = (part) => inRange.every(({ parts }) => parts[part] === 0);
    // Leaving out what is not there changes nothing, so that choice has no verdicts of its own.
    const hasIdle = narrowing.hasIdle || isAbsent(Part.IDLE), hasJvm = narrowing.hasJvm || isAbsent(Part.JVM);
    const { methods, noRealChange } = verdicts.find((it) => it.hasIdle === hasIdle && it.hasJvm === hasJvm) ?? verdicts[0];
    const real = new Map(methods.map((verdict) => [methodKey(verdict), verdict]));
    const sides = totals.map((_, recording) =>
      new Map(new SampleSelection(profile, { ...narrowing, recording }).sumBy((node) => profile.nodes.method[node]).map((sum) => [sum.key, sum])));
    this.#isByTotal = isByTotal;
    this.isInBytes = profile.event.unit === "bytes";
    this.largest = this.isInBytes ? Math.max(...totals) : 100;
    this.noRealChange = noRealChange ?? "No real change.";
    /** @type {(method: number, part: "self" | "total") => Shares} */
    const sharesOf = (method, part) => {
      const [before, after] = sides.map((sums, side) => (sums.get(method)?.[part] ?? 0) * (this.isInBytes ? 1 : 100 / (totals[side] || 1)));
      // The verdict counted the launcher frames, so it holds only if the change is as large without them.
      const noise = real.get(methodKey(profile.data.functions[method]))?.[part];
      return { before, after, direction: noise && (after - before) / noise > 0.999 ? Math.sign(noise) : 0 };
    };
    /** @type {Map<number, Change>} */
    this.changes = new Map([...new Set(sides.flatMap((sums) => [...sums.keys()]))].map((method) => {
      const [self, total] = [sharesOf(method, "self"), sharesOf(method, "total")];
      const direction = isByTotal ? total.direction || self.direction : self.direction || total.direction;
      return [method, { method, label: profile.labels[method], self, total, direction }];
    }));
  }

  /**
   * The shares that rank a method. Where only one of the two has really changed, they are that one.
   * @type {(change: Change) => Shares}
   */
  rankingShares({ self, total, direction }) {
    const [wanted, other] = this.#isByTotal ? [total, self] : [self, total];
    return wanted.direction === direction ? wanted : other;
  }

  /**
   * Highest for what grew, then for what shrank. A regression's callers come after the methods that it is in.
   * @type {(change: Change) => number}
   */
  rank(change) {
    const shares = this.rankingShares(change), isAsSorted = shares === (this.#isByTotal ? change.total : change.self);
    return [4, 0, 8][change.direction + 1] + 2 * Number(isAsSorted) + sizeOf(shares) / this.largest;
  }

  /** @type {(figure: number) => string} */
  text(figure) {
    return this.isInBytes ? bytesText(figure) : percent(figure, 100);
  }
}

/**
 * Code that has gone has a width only before.
 * @type {(change: Change) => void}
 */
export const showChange = ({ label, total }) => changeView({ ...NO_ZOOM, zoom: label, widths: total.before > total.after ? "before" : "" });

/** @type {(comparison: Comparison, totals: string | null) => void} */
export function showRealChanges(comparison, totals) {
  const ranked = [...comparison.changes.values()].filter(({ direction }) => direction).sort((one, other) => comparison.rank(other) - comparison.rank(one));
  const lists = /** @type {const} */ ([[1, "grew", "Grew"], [-1, "shrank", "Shrank"]]).flatMap(([wanted, className, heading]) => {
    const changes = ranked.filter(({ direction }) => direction === wanted), others = changes.length - LISTED_CHANGES;
    const items = changes.slice(0, LISTED_CHANGES).map((change) => {
      const shares = comparison.rankingShares(change), part = shares === change.self ? "self" : "total";
      return element("li", {}, element("button", { onclick: () => showChange(change) }, change.label),
        ` ${part} ${comparison.text(shares.before)} → ${comparison.text(shares.after)}`);
    });
    const rest = others > 0 ? [remark(`and ${others} more, in the table`)] : [];
    return items.length > 0 ? [element("div", { id: className }, element("h2", { className }, heading), element("ul", {}, ...items), ...rest)] : [];
  });
  Object.assign(byId("changes", HTMLElement), { hidden: false }).replaceChildren(
    ...totals ? [element("p", {}, totals)] : [],
    lists.length > 0 ? element("div", {}, ...lists) : element("p", {}, element("b", {}, comparison.noRealChange)),
  );
}
