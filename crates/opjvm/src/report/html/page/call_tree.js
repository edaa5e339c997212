// The tree that the flame graph draws. A method's lines and compilations under one caller are one branch.
// Branches are made only when they are asked for, since most are too narrow to draw.

import { Role } from "./roles.js";

/** @import { Profile } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */

/**
 * @typedef {object} TreeOptions
 * @property {boolean} isReversed
 * @property {string} split
 * @property {number} recording decides the widths
 * @property {string} label of the root
 * @property {(node: number) => boolean} keeps the samples that end in this node
 */
/**
 * Rows of one recording and one role, in the order of their nodes. `sums` has the weight before each, and of all.
 * @typedef {{recording: number, role: number, nodes: number[], sums: number[]}} Series
 */
/**
 * The rows of a series, from `start` up to `end`, that pass through a node.
 * @typedef {{series: Series, node: number, start: number, end: number}} Passage
 */

const GROUP_OF_ROLE = ["", "[outside Java]", "[GC threads]", "[JIT threads]"];

export class Branch {
  /** @type {Branch[] | undefined} */
  #children;
  /** @type {[number, number][] | undefined} */
  #kinds;

  /**
   * @param {CallTree} tree
   * @param {Branch | undefined} parent
   * @param {string} label
   * @param {number} method is -1 for a group
   */
  constructor(tree, parent, label, method) {
    this.tree = tree;
    this.parent = parent;
    this.label = label;
    this.method = method;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The JVM's own groups come last. */
    this.rank = 0;
    /** For each recording. */
    this.weights = [0, 0];
    /** @type {Passage[]} */
    this.passages = [];
    /** @type {Map<string, Branch> | undefined} */
    this.groups = undefined;
  }

  /** In the recording that decides the widths. */
  get weight() {
    return this.weights[this.tree.options.recording];
  }

  /**
   * Widest first.
   * @returns {Branch[]}
   */
  get children() {
    this.#children ??= [...this.tree.methodsUnder(this), ...this.groups?.values() ?? []]
      .sort((one, other) => one.rank - other.rank || other.weight - one.weight);
    return this.#children;
  }

  /** From the root to itself. */
  get path() {
    /** @type {Branch[]} */
    const path = [this];
    for (let above = this.parent; above; above = above.parent) path.push(above);
    return path.reverse();
  }

  /**
   * Pairs of a kind of frame and its weight, largest first.
   * @returns {[number, number][]}
   */
  get kinds() {
    if (this.#kinds) return this.#kinds;
    /** @type {Map<number, number>} */
    const sums = new Map();
    for (const passage of this.method < 0 ? [] : this.passages) {
      const kind = this.tree.profile.nodes.kind[passage.node];
      sums.set(kind, (sums.get(kind) ?? 0) + weightOf(passage));
    }
    return this.#kinds = [...sums].sort((one, other) => other[1] - one[1]);
  }
}

/** @type {(passage: Passage) => number} */
export const weightOf = ({ series, start, end }) => series.sums[end] - series.sums[start];

/**
 * Where the passage's rows from `start` on reach a node, or its end.
 * @type {(passage: Passage, start: number, node: number) => number}
 */
function firstRowAt({ series, end }, start, node) {
  while (start < end) {
    const middle = (start + end) >>> 1;
    if (series.nodes[middle] < node) start = middle + 1;
    else end = middle;
  }
  return start;
}

export class CallTree {
  /** For each thread, the label of its group, or nothing. */
  #threadGroups;

  /**
   * @param {SampleSelection} selection
   * @param {TreeOptions} options
   */
  constructor(selection, options) {
    /** @type {Profile} */
    this.profile = selection.profile;
    this.selection = selection;
    this.options = options;
    this.root = new Branch(this, undefined, options.label, -1);
    const { rows, data } = this.profile, threadGroups = this.#threadGroups = this.#groupThreads();
    /** @type {Map<string, Series>[]} */
    const byRole = GROUP_OF_ROLE.map(() => new Map());
    const keys = data.threads.map(({ recording }, thread) => `${recording}${threadGroups[thread]}`);
    /** @type {[Series, string][]} */
    const grouped = [];
    for (const row of selection.rows) {
      if (!options.keeps(rows.node[row])) continue;
      const thread = rows.thread[row], role = rows.role[row];
      let series = byRole[role].get(keys[thread]);
      if (!series) {
        byRole[role].set(keys[thread], series = { recording: data.threads[thread].recording, role, nodes: [], sums: [0] });
        grouped.push([series, threadGroups[thread]]);
      }
      series.sums.push(series.sums[series.nodes.length] + selection.weights[row]);
      series.nodes.push(rows.node[row]);
    }
    for (const [series, threadGroup] of grouped) this.#add(series, threadGroup);
  }

  /**
   * Whether this choice of Split by makes a group of that label, given its samples.
   * @type {(label: string) => boolean}
   */
  mayHaveGroup(label) {
    const role = GROUP_OF_ROLE.indexOf(label);
    return role === Role.OTHER ? this.options.split === "nothing" : label !== "" && (role >= 0 || this.#threadGroups.includes(label));
  }

  #groupThreads() {
    const { threads } = this.profile.data, { split } = this.options;
    const showsProcess = threads.every(({ recording }) => recording === 0) && threads.some(({ pid }) => pid !== threads[0].pid);
    return threads.map(({ name, pool, pid }) =>
      split === "thread" ? `[${name}${showsProcess ? `, process ${pid}` : ""}]` : split === "pool" ? `[${pool}]` : "");
  }

  /** @type {(series: Series, threadGroup: string) => void} */
  #add(series, threadGroup) {
    const passage = { series, node: 0, start: 0, end: series.nodes.length };
    // A thread keeps what it does outside Java.
    const role = threadGroup && series.role === Role.OTHER ? Role.JAVA : series.role;
    let branch = this.root;
    branch.weights[series.recording] += weightOf(passage);
    for (const label of [GROUP_OF_ROLE[role], threadGroup].filter(Boolean)) {
      const groups = branch.groups ??= new Map();
      branch = groups.get(label) ?? Object.assign(new Branch(this, branch, label, -1), { rank: role });
      groups.set(label, branch);
      branch.weights[series.recording] += weightOf(passage);
    }
    branch.passages.push(passage);
  }

  /** @type {(branch: Branch) => Iterable<Branch>} */
  methodsUnder(branch) {
    const { nodes, labels } = this.profile;
    /** @type {Map<number, Branch>} */
    const children = new Map();
    /** @type {(passage: Passage) => void} */
    const add = (passage) => {
      const method = nodes.method[passage.node];
      let child = children.get(method);
      if (!child) children.set(method, child = new Branch(this, branch, labels[method], method));
      child.weights[passage.series.recording] += weightOf(passage);
      child.passages.push(passage);
    };
    for (const passage of branch.passages) {
      if (this.options.isReversed) this.#callers(passage, add);
      else this.#callees(passage, add);
    }
    return children.values();
  }

  /**
   * Adds the weight of each of a branch's stacks to `sums`, at the depth where the stack ends. It makes no branches.
   * @type {(branch: Branch, sums: number[]) => void}
   */
  addWeightsByDepth(branch, sums) {
    const { depth } = this.selection;
    for (const group of branch.groups?.values() ?? []) this.addWeightsByDepth(group, sums);
    for (const { series, node, start, end } of branch.passages) {
      for (let row = start; row < end && series.recording === this.options.recording; row++) {
        const below = this.options.isReversed && node > 0 ? depth[node] - 1 : depth[series.nodes[row]] - depth[node];
        const last = branch.depth + Math.max(below, 0);
        sums[last] = (sums[last] ?? 0) + series.sums[row + 1] - series.sums[row];
      }
    }
  }

  /** @type {(outermost: Passage, add: (passage: Passage) => void) => void} */
  #callees(outermost, add) {
    const { end: ends } = this.profile.nodes, { series } = outermost, pending = [outermost];
    for (const passage of pending) {
      for (let node = passage.node + 1, start = firstRowAt(passage, passage.start, node); start < passage.end;) {
        while (ends[node] <= series.nodes[start]) node = ends[node];
        const callee = { series, node, start, end: firstRowAt(passage, start, ends[node]) };
        if (!this.selection.hasLaunchers && this.profile.roles.isLauncher(node, series.role)) {
          pending.push(callee);
          // Samples in the launcher itself keep their frame.
          if (series.nodes[start] === node) add({ ...callee, end: firstRowAt(callee, start, node + 1) });
        } else add(callee);
        start = callee.end;
      }
    }
  }

  /**
   * From the root, these are the innermost frames.
   * @type {(passage: Passage, add: (passage: Passage) => void) => void}
   */
  #callers(passage, add) {
    const { series } = passage, caller = this.selection.caller(passage.node);
    if (passage.node !== 0) {
      if (caller !== 0) add({ series, node: caller, start: passage.start, end: passage.end });
      return;
    }
    for (let start = 0; start < passage.end;) {
      const node = series.nodes[start], end = firstRowAt(passage, start, node + 1);
      add({ series, node, start, end });
      start = end;
    }
  }
}
