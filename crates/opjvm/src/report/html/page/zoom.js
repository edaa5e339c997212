// A zoom stands for samples, and not for a place in one drawing, so it outlasts any change of the other controls.
//
// The address has one for each direction: the samples whose stacks begin with a path of methods, and those whose stacks
// end with one. A path can be long, so it is given by a node that has it, as `a.B.run@17`, or reversed with its length as
// `a.B.run@17.3`. A bare name means all samples of that method, and so does a node that is of another page.

import { NO_ZOOM } from "./address.js";
import { CallTree, weightOf } from "./call_tree.js";
import { remembering } from "./dom.js";
import { Role } from "./roles.js";

/** @import { View } from "./address.js" */
/** @import { Branch } from "./call_tree.js" */
/** @import { SampleSelection } from "./selection.js" */

/** @typedef {{label: string, path?: number[], keeps: (node: number) => boolean}} Zoom */
/**
 * @typedef {object} ZoomedTree
 * @property {Branch} root of the tree without this direction's zoom
 * @property {Branch} zoomed takes the whole width
 * @property {Branch} focus is what should be in view
 * @property {string} problem
 */

/** No label has it, since control characters are spelled out. */
const GROUP_SEPARATOR = "\t";
const MAX_FOUND = 2000;

/**
 * The change of the view that zooms to a branch.
 * @type {(branch: Branch) => Partial<View>}
 */
export function zoomTo(branch) {
  const { isReversed } = branch.tree.options, path = branch.path.slice(1);
  const group = path.filter(({ method }) => method < 0).map(({ label }) => label).join(GROUP_SEPARATOR);
  const length = path.filter(({ method }) => method >= 0).length, name = isReversed ? "reversedZoom" : "zoom";
  if (length === 0) return group ? { group, [name]: "" } : NO_ZOOM;
  const { node, series, start } = branch.passages.reduce((one, other) => weightOf(other) > weightOf(one) ? other : one);
  return { group, [name]: `${branch.label}@${isReversed ? `${series.nodes[start]}.${length}` : node}` };
}

/** @type {(selection: SampleSelection, text: string, isReversed: boolean, isInGroup: boolean) => Zoom | undefined} */
function parseZoom(selection, text, isReversed, isInGroup) {
  if (!text) return undefined;
  const { count, method } = selection.profile.nodes, [, label, last, length] = text.match(/^(.*?)(?:@(\d+)(?:\.(\d+))?)?$/s) ?? [];
  const innermostFirst = [];
  for (let node = Number(last); node > 0 && node < count; node = selection.caller(node)) innermostFirst.push(method[node]);
  const path = isReversed ? innermostFirst.slice(0, Number(length)) : innermostFirst.reverse();
  if (selection.profile.labels[path[path.length - 1]] !== label) {
    const isUnder = selection.nodesUnder(selection.profile.named(label));
    return { label, keeps: (node) => isUnder[node] === 1 };
  }
  /**
   * The JVM's own threads may have the same path, but only in a group.
   * @type {(node: number) => boolean}
   */
  const hasRole = (node) => isInGroup || selection.profile.roles.ofNode[node] === Role.JAVA;
  if (isReversed) {
    return { label, path, keeps: (node) => hasRole(node) && path.every((wanted) => wanted === method[node] && (node = selection.caller(node)) >= 0) };
  }
  const isOnPath = new Uint8Array(count).fill(1), { depth } = selection;
  for (let node = 1; node < count; node++) {
    isOnPath[node] = isOnPath[selection.caller(node)] & Number(depth[node] > path.length || method[node] === path[depth[node] - 1]);
  }
  return { label, path, keeps: (node) => hasRole(node) && isOnPath[node] === 1 && depth[node] >= path.length };
}

/**
 * The outermost branches of some methods, widest first.
 * @type {(root: Branch, isWanted: boolean[]) => {branches: Branch[], areAll: boolean}}
 */
export function findBranches(root, isWanted) {
  const { selection, options: { isReversed } } = root.tree, { count, method, parent } = selection.profile.nodes;
  // Making all branches would take seconds, so it goes only where a wanted one can be.
  const leadsThere = isReversed ? selection.nodesUnder(isWanted) : new Uint8Array(count);
  for (let node = count - 1; node > 0 && !isReversed; node--) {
    leadsThere[node] |= Number(isWanted[method[node]]);
    leadsThere[parent[node]] |= leadsThere[node];
  }
  const branches = [], pending = [root];
  for (let branch; branches.length < MAX_FOUND && (branch = pending.pop());) {
    if (isWanted[branch.method]) branches.push(branch);
    else if (branch.method < 0 || branch.passages.some(({ node }) => leadsThere[node])) {
      for (const child of branch.children.toReversed()) if (child.weight > 0) pending.push(child);
    }
  }
  return { branches: branches.sort((one, other) => other.weight - one.weight), areAll: pending.length === 0 };
}

/** @type {(branch: Branch, isWanted: (child: Branch) => boolean) => Branch | undefined} */
const childOf = (branch, isWanted) => branch.children.find((child) => child.weight > 0 && isWanted(child));

/**
 * Groups of another choice of Split by are passed over. There is none if one of this choice has no samples.
 * @type {(root: Branch, groups: string) => Branch | undefined}
 */
const groupOf = (root, groups) => groups.split(GROUP_SEPARATOR).filter((label) => root.tree.mayHaveGroup(label)).reduce(
  (branch, label) => branch && childOf(branch, (child) => child.method < 0 && child.label === label), /** @type {Branch | undefined} */ (root));

/** @type {(...labels: string[]) => string} */
const absent = (...labels) => `The zoom, ${labels.filter(Boolean).join(" ").replaceAll(GROUP_SEPARATOR, " ")}, has no samples in this view`;

/** The tree of the samples that the other direction's zoom keeps, or of all if that keeps none. */
const outerTree = remembering(
  /** @type {(selection: SampleSelection, isReversed: boolean, split: string, recording: number, text: string, isInGroup: boolean) => {tree: CallTree, problem: string}} */
  (selection, isReversed, split, recording, text, isInGroup) => {
    const zoom = parseZoom(selection, text, !isReversed, isInGroup), options = { isReversed, split, recording };
    const tree = zoom && new CallTree(selection, { ...options, label: `all with ${zoom.label}`, keeps: zoom.keeps });
    if (tree && tree.root.weight > 0) return { tree, problem: "" };
    return { tree: new CallTree(selection, { ...options, label: "all", keeps: () => true }), problem: zoom ? absent(zoom.label) : "" };
  });

const placeZoom = remembering(
  /** @type {(outer: ReturnType<typeof outerTree>, groups: string, text: string) => ZoomedTree} */
  ({ tree: { root, selection, options }, problem }, groups, text) => {
    const zoom = parseZoom(selection, text, options.isReversed, groups !== ""), group = groupOf(root, groups);
    if (!group) return { root, zoomed: root, focus: root, problem: absent(groups, zoom?.label ?? "") };
    if (!zoom) return { root, zoomed: group, focus: group, problem };
    const exact = zoom.path?.reduce((branch, wanted) => branch && childOf(branch, ({ method }) => method === wanted),
      /** @type {Branch | undefined} */ (group));
    if (exact) return { root, zoomed: exact, focus: exact, problem };
    // Its samples are in several places, as when they are split by thread, so they get a tree of their own.
    const inner = new CallTree(selection, { ...options, label: `all with ${zoom.label}`, keeps: (node) => options.keeps(node) && zoom.keeps(node) });
    const zoomed = groupOf(inner.root, groups);
    if (!zoomed?.weight) return { root, zoomed: group, focus: group, problem: absent(zoom.label) };
    const widest = zoom.path ? undefined : findBranches(zoomed, selection.profile.named(zoom.label)).branches.at(0);
    return { root, zoomed, focus: widest ?? zoomed, problem };
  });

/** @type {(selection: SampleSelection, view: View, recording: number) => ZoomedTree} */
export function zoomedTree(selection, { reversed, split, group, zoom, reversedZoom }, recording) {
  const isReversed = reversed === "1", [own, other] = isReversed ? [reversedZoom, zoom] : [zoom, reversedZoom];
  return placeZoom(outerTree(selection, isReversed, split, recording, other, group !== ""), group, own);
}
