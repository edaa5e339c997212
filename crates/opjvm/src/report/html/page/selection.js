// The samples that the reader has narrowed the page to, and their sums.

import { Part, hasName } from "./profile.js";
import { Role } from "./roles.js";

/** @import { Profile } from "./profile.js" */

/** @typedef {{key: number, self: number, total: number}} Sum */
/**
 * @typedef {object} Narrowing
 * @property {number} start
 * @property {number} end
 * @property {string} thread the name of a thread or of a pool, or nothing for all
 * @property {boolean} hasIdle
 * @property {boolean} hasJvm
 * @property {boolean} hasLaunchers
 * @property {number} [recording] of a comparison, if not both
 */

export class SampleSelection {
  #threads;
  #parts;

  /**
   * @param {Profile} profile
   * @param {Narrowing} narrowing
   */
  constructor(profile, narrowing) {
    const { rows, nodes, data } = profile, { start, end, thread, recording } = narrowing;
    this.profile = profile;
    this.narrowing = narrowing;
    this.hasLaunchers = narrowing.hasLaunchers;
    this.#threads = data.threads.map((it) => hasName(it, thread) && it.recording === (recording ?? it.recording));
    this.#parts = { [Part.PROGRAM]: true, [Part.IDLE]: narrowing.hasIdle, [Part.JVM]: narrowing.hasJvm };
    /** @type {number[]} */
    this.rows = [];
    /** What is selected of each row. */
    this.weights = new Float64Array(rows.node.length);
    /** The weight of each recording. */
    this.totals = data.recordings.map(() => 0);
    /** What each recording has in these times and threads, whichever parts are left out. */
    this.inRange = data.recordings.map(() => ({ samples: 0, weight: 0, parts: [0, 0, 0] }));
    /** For each node. */
    this.self = new Float64Array(nodes.count);
    this.total = new Float64Array(nodes.count);
    this.depth = new Int32Array(nodes.count);
    for (let row = 0; row < rows.node.length; row++) {
      const first = rows.start[row], last = rows.end[row];
      // A wait counts with its part in the range.
      const share = last > first ? (Math.min(last, end) - Math.max(first, start)) / (last - first) : Number(start <= first && first < end);
      if (share <= 0 || !this.#threads[rows.thread[row]]) continue;
      const weight = share * rows.weight[row], side = data.threads[rows.thread[row]].recording, inRange = this.inRange[side];
      inRange.samples += Math.max(1, Math.round(share * rows.samples[row]));
      inRange.weight += weight;
      inRange.parts[rows.part[row]] += weight;
      if (!this.#parts[rows.part[row]]) continue;
      this.rows.push(row);
      this.weights[row] = weight;
      this.self[profile.codeNode(rows.node[row])] += weight;
      this.total[rows.node[row]] += weight;
      this.totals[side] += weight;
    }
    for (let node = nodes.count - 1; node > 0; node--) this.total[this.caller(node)] += this.total[node];
    for (let node = 1; node < nodes.count; node++) this.depth[node] = this.depth[this.caller(node)] + 1;
  }

  /**
   * Whether it would be selected at the right time.
   * @type {(row: number) => boolean}
   */
  hasThreadOf(row) {
    return this.#threads[this.profile.rows.thread[row]] && this.#parts[this.profile.rows.part[row]];
  }

  /**
   * A node's parent, or what is above the launchers if those are folded.
   * @type {(node: number) => number}
   */
  caller(node) {
    const { nodes, roles } = this.profile, parent = nodes.parent[node];
    return !this.hasLaunchers && roles.isLauncher(parent, roles.ofNode[node]) ? roles.anchor[parent] : parent;
  }

  /**
   * Sums the nodes by a key, so that recursion counts once. The largest total comes first.
   * @param {(node: number) => number} keyOf gives -1 to leave a node out
   * @returns {Sum[]}
   */
  sumBy(keyOf) {
    const { nodes: { count, end }, roles } = this.profile;
    /** @type {Map<number, Sum & {countedUpTo: number[]}>} */
    const sums = new Map();
    for (let node = 1; node < count; node++) {
      const key = this.total[node] > 0 ? keyOf(node) : -1;
      if (key < 0) continue;
      let sum = sums.get(key);
      if (!sum) sums.set(key, sum = { key, self: 0, total: 0, countedUpTo: [0, 0] });
      sum.self += this.self[node];
      // A folded launcher's total lacks the stacks below it, so it must not stand in for their frames.
      const launcher = Number(!this.hasLaunchers && roles.isLauncher(node, Role.JAVA));
      if (node >= sum.countedUpTo[launcher]) {
        sum.total += this.total[node];
        if (this.hasLaunchers || !roles.isThreadStart[node]) sum.countedUpTo[launcher] = end[node];
      }
    }
    return [...sums.values()].sort((one, other) => other.total - one.total);
  }

  /**
   * For each node, 1 if it or a caller is one of these methods.
   * @type {(isWanted: boolean[]) => Uint8Array}
   */
  nodesUnder(isWanted) {
    const { count, method } = this.profile.nodes, isUnder = new Uint8Array(count);
    for (let node = 1; node < count; node++) isUnder[node] = isUnder[this.caller(node)] | Number(isWanted[method[node]]);
    return isUnder;
  }

  /**
   * The weight of each recording that has one of these methods on its stack.
   * @type {(isWanted: boolean[]) => number[]}
   */
  weightsWith(isWanted) {
    const { rows, data } = this.profile, isUnder = this.nodesUnder(isWanted), sums = data.recordings.map(() => 0);
    for (const row of this.rows) sums[data.threads[rows.thread[row]].recording] += isUnder[rows.node[row]] * this.weights[row];
    return sums;
  }
}
