// Unpacks the page's data.

import { byId } from "./dom.js";
import { Roles } from "./roles.js";

/** @import { Data } from "./data.d.ts" */

/** @returns {Promise<Data>} */
export function readData() {
  const text = atob(byId("data", HTMLScriptElement).text), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export class Profile {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    /** Node 0 is the root. A node's descendants are those after it and before its `end`. */
    this.nodes = unpackNodes(data);
    this.roles = new Roles(data, this.nodes);
    const { nodeStep, thread, slice, instruction, count } = data.rows;
    let last = 0;
    const node = nodeStep.map((step) => last += step);
    const role = node.map((it, row) => this.roles.of(it, thread[row]));
    /** Samples that are alike, in the order of their nodes. */
    this.rows = { node, role, thread, slice, instruction, samples: count.map((units) => units * data.unit) };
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
    return this.data.kinds[this.nodes.kind[node]].isClass ? this.nodes.parent[node] || node : node;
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
