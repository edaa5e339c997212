// The samples that the reader has narrowed the page to, and their sums.

import { Role } from "./roles.js";

/** @import { Profile } from "./profile.js" */

/** @typedef {{start: number, end: number}} Slices */
/** @typedef {{key: number, self: number, total: number}} Sum */

export class SampleSelection {
  /**
   * @param {Profile} profile
   * @param {Slices} slices
   * @param {{hasJvmThreads: boolean, hasLaunchers: boolean}} shown
   */
  constructor(profile, { start, end }, { hasJvmThreads, hasLaunchers }) {
    const { rows, nodes, data } = profile;
    this.profile = profile;
    this.hasJvmThreads = hasJvmThreads;
    this.hasLaunchers = hasLaunchers;
    /** @type {number[]} */
    this.rows = [];
    /** The samples of each recording. */
    this.totals = data.recordings.map(() => 0);
    /** For each node. */
    this.self = new Float64Array(nodes.count);
    this.total = new Float64Array(nodes.count);
    for (let row = 0; row < rows.node.length; row++) {
      if (rows.slice[row] < start || rows.slice[row] >= end || !this.hasRole(rows.role[row])) continue;
      this.rows.push(row);
      this.self[profile.codeNode(rows.node[row])] += rows.samples[row];
      this.total[rows.node[row]] += rows.samples[row];
      this.totals[data.threads[rows.thread[row]].recording] += rows.samples[row];
    }
    for (let node = nodes.count - 1; node > 0; node--) this.total[this.caller(node)] += this.total[node];
  }

  /**
   * A node's parent, or the root in place of a launcher that is folded.
   * @type {(node: number) => number}
   */
  caller(node) {
    const { nodes, roles } = this.profile, parent = nodes.parent[node];
    return !this.hasLaunchers && roles.isLauncher(parent, roles.ofNode[node]) ? 0 : parent;
  }

  /** @type {(role: number) => boolean} */
  hasRole(role) {
    return this.hasJvmThreads || (role !== Role.JIT && role !== Role.GC);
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
   * The samples of each recording that have one of these methods on their stack.
   * @type {(isWanted: boolean[]) => number[]}
   */
  samplesWith(isWanted) {
    const { nodes, rows, data } = this.profile, isUnder = new Uint8Array(nodes.count), sums = data.recordings.map(() => 0);
    for (let node = 1; node < nodes.count; node++) {
      isUnder[node] = isUnder[this.caller(node)] | Number(isWanted[nodes.method[node]]);
    }
    for (const row of this.rows) sums[data.threads[rows.thread[row]].recording] += isUnder[rows.node[row]] * rows.samples[row];
    return sums;
  }
}
