// Unpacks the page's data.

import { byId } from "./dom.js";
import { Roles } from "./roles.js";
import { amountText } from "./units.js";

/** @import { Data, Overview, RecordedEvent } from "./data.d.ts" */

/**
 * In nanoseconds after the first sample, as are all times in the script.
 * @typedef {{start: number, end: number}} Span
 */

/** The parts that the text report tells apart. */
export const Part = { PROGRAM: 0, IDLE: 1, JVM: 2 };

/**
 * It may be the thread's own or its pool's. An empty one stands for all threads.
 * @type {(thread: Data["threads"][number], name: string) => boolean}
 */
export const hasName = (thread, name) => ["", thread.name, thread.pool].includes(name);

/** @type {(id: string) => Promise<any>} */
export function readData(id) {
  const text = atob(byId(id, HTMLScriptElement).text), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** One event. */
export class Profile {
  /**
   * @param {Overview} overview
   * @param {RecordedEvent} event
   * @param {Data} data
   */
  constructor({ kinds, clock }, event, data) {
    this.kinds = kinds;
    this.event = event;
    this.data = data;
    /** Node 0 is the root. A node's descendants are those after it and before its `end`. */
    this.nodes = unpackNodes(data);
    this.roles = new Roles(data, kinds, this.nodes);
    const { nodeStep, startStep, length, ...columns } = data.rows, tick = clock?.tick ?? 1;
    let lastNode = 0, lastStart = 0;
    const node = nodeStep.map((step) => lastNode += step), start = startStep.map((step) => (lastStart += step) * tick);
    const role = node.map((it, row) => this.roles.of(it, columns.thread[row]));
    /** The samples, in the order of their nodes. */
    this.rows = { ...columns, node, role, start, end: start.map((time, row) => time + length[row] * tick) };
    /** @type {Span | null} */
    this.period = data.period && { start: data.period[0] * tick, end: data.period[1] * tick };
    /** @type {Map<string, number>} */
    const namesakes = new Map();
    for (const { name } of data.functions) namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
    /** Each method's bare name, unless another has it too. */
    this.labels = data.functions.map(({ name, parameters, library }) =>
      namesakes.get(name) === 1 ? name : library ? `${name} [${library}]` : name + parameters);
  }

  /**
   * The node that has a node's samples as its own. For an allocated class, that is the code that allocates it.
   * @type {(node: number) => number}
   */
  codeNode(node) {
    return this.kinds[this.nodes.kind[node]].isClass ? this.nodes.parent[node] || node : node;
  }

  /** @type {(weight: number) => string} */
  amountText(weight) {
    return amountText(this.event, weight);
  }

  /** @type {(node: number) => boolean} */
  isOwn(node) {
    return this.kinds[this.nodes.kind[node]].isJava && this.data.functions[this.nodes.method[node]].isOwn;
  }

  /**
   * Whether each method has this label. A bare name stands for all overloads.
   * @type {(label: string) => boolean[]}
   */
  named(label) {
    return this.data.functions.map(({ name, parameters }, method) => [this.labels[method], name, name + parameters].includes(label));
  }

  /**
   * Whether each method matches, in any letter case.
   * @type {(text: string) => boolean[]}
   */
  matching(text) {
    const wanted = text.toLowerCase(), hasParameters = text.includes("(");
    return this.data.functions.map(({ name, parameters }) => (hasParameters ? name + parameters : name).toLowerCase().includes(wanted));
  }
}

/** @param {Data} data */
function unpackNodes({ nodes, frames }) {
  const count = nodes.frame.length + 1;
  const parent = new Int32Array(count), end = new Int32Array(count).fill(count), kind = new Uint8Array(count);
  const method = new Int32Array(count).fill(-1), line = new Int32Array(count).fill(-1);
  for (let node = 1; node < count; node++) {
    let above = node - 1;
    for (let rise = nodes.rise[node - 1]; rise > 0; rise--) {
      end[above] = node;
      above = parent[above];
    }
    const frame = frames[nodes.frame[node - 1]];
    parent[node] = above;
    method[node] = frame[0];
    line[node] = frame[1] ?? -1;
    kind[node] = frame[2];
  }
  return { count, parent, end, method, line, kind };
}
