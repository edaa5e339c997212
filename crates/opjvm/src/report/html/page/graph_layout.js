// Where each frame of the flame graph goes.

/** @import { Branch } from "./call_tree.js" */

/**
 * One frame, or neighbours that are too thin to tell apart. Under those, boxes without branches show how far they reach.
 * @typedef {{branches: Branch[], x: number, width: number, isThin: boolean}} Box
 */

const MIN_BOX_WIDTH = 1;
const MIN_FILL_WIDTH = 0.25;
/** A trunk has this part of the whole width. One of more rows would fill the view. */
const TRUNK_SHARE = 2 / 3, MAX_TRUNK_ROWS = 25;

/**
 * Without a zoom, a long trunk of a framework's frames is passed over, down to where it parts or the program's own code begins.
 * @type {(focus: Branch) => number}
 */
export function depthOfInterest(focus) {
  if (focus.depth > 0 || focus.tree.options.isReversed) return focus.depth;
  const { functions } = focus.tree.profile.data;
  let end = focus;
  while (end.children[0]?.weight > TRUNK_SHARE * focus.weight && !functions[end.method]?.isOwn) end = end.children[0];
  return end.depth > MAX_TRUNK_ROWS ? end.depth : 0;
}

/**
 * The boxes of each row.
 * @type {(zoomed: Branch, width: number) => Box[][]}
 */
export function layOut(zoomed, width) {
  const scale = width / zoomed.weight;
  const rows = zoomed.path.map((branch) => [{ branches: [branch], x: 0, width, isThin: false }]);
  for (let depth = zoomed.depth; depth < rows.length; depth++) {
    for (const box of rows[depth].filter(({ isThin }) => !isThin)) {
      for (const child of boxesUnder(box, scale)) {
        (rows[depth + 1] ??= []).push(child);
        if (child.isThin) fillUnder(child, scale).forEach((fill, below) => (rows[depth + 2 + below] ??= []).push(fill));
      }
    }
  }
  return rows;
}

/** @type {(box: Box, scale: number) => Box[]} */
function boxesUnder({ branches: [branch], x }, scale) {
  /** @type {Box[]} */
  const boxes = [];
  for (const child of branch.children.filter(({ weight }) => weight > 0)) {
    const width = child.weight * scale, isThin = width < MIN_BOX_WIDTH, last = boxes.at(-1);
    if (isThin && last?.isThin) {
      last.branches.push(child);
      last.width += width;
    } else boxes.push({ branches: [child], x, width, isThin });
    x += width;
  }
  return boxes;
}

/** @type {(thin: Box, scale: number) => Box[]} */
function fillUnder({ branches, x, width }, scale) {
  /** @type {number[]} */
  const ending = [];
  /** @type {Box[]} */
  const fills = [];
  if (width >= MIN_FILL_WIDTH) for (const branch of branches) branch.tree.addWeightsByDepth(branch, ending);
  for (let depth = branches[0].depth; depth < ending.length - 1; depth++) {
    width -= (ending[depth] ?? 0) * scale;
    if (width >= MIN_FILL_WIDTH) fills.push({ branches: [], x, width, isThin: true });
  }
  return fills;
}

/**
 * Each of a box's branches with its own place.
 * @type {(box: Box) => {branch: Branch, x: number, width: number}[]}
 */
export function framesIn({ branches, x, width }) {
  const scale = width / branches.reduce((sum, { weight }) => sum + weight, 0);
  return branches.map((branch) => {
    const frame = { branch, x, width: branches.length > 1 ? branch.weight * scale : width };
    x += frame.width;
    return frame;
  });
}
