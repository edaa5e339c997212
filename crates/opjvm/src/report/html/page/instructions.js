// A method's hot instructions, in its own compilations and in those that inlined it.

import { element, remark } from "./dom.js";
import { foldedTable, shareCell } from "./table.js";
import { percent } from "./units.js";

/** @import { Instruction, Listing } from "./data.d.ts" */
/** @import { Profile } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */

const MAX_LISTINGS = 5;
/** Of each listing, until all are asked for. */
const SHOWN_INSTRUCTIONS = 24;

/** @type {(selection: SampleSelection, method: number) => HTMLElement[]} */
export function instructionsOf(selection, method) {
  const { profile, totals: [all] } = selection, { data, rows, nodes } = profile;
  /** @type {Map<number, number>} */
  const weights = new Map();
  for (const row of selection.rows) weights.set(rows.instruction[row], (weights.get(rows.instruction[row]) ?? 0) + selection.weights[row]);
  /** @type {(instructions: Instruction[]) => number} */
  const weightOn = (instructions) => instructions.reduce((sum, { number }) => sum + (weights.get(number) ?? 0), 0);
  const found = data.listings.map((listing) => {
    const runs = ownRuns(profile, listing, method).map((run) => ({ ...run, weight: weightOn(run.instructions) })).filter(({ weight }) => weight > 0);
    const instructions = runs.flatMap((run) => run.instructions);
    return { ...listing, runs: runs.sort((one, other) => other.weight - one.weight), instructions, weight: weightOn(instructions) };
  }).filter(({ weight }) => weight > 0).sort((one, other) => other.weight - one.weight).slice(0, MAX_LISTINGS);
  if (!data.recordings[0].hasMachineCode) return [remark("This recording has no machine code. Record again with this opjvm to see instructions.")];

  const shown = new Set(found.flatMap(({ instructions }) => instructions.map(({ number }) => number)));
  const isMissing = (/** @type {number} */ row) => nodes.method[profile.codeNode(rows.node[row])] === method && !shown.has(rows.instruction[row]);
  const missing = selection.rows.filter(isMissing).reduce((sum, row) => sum + selection.weights[row], 0);
  const summary = missing > 0
    ? `Not shown: ${percent(missing, all)} in its own code, which is interpreted, native or in colder places. opjvm annotate has all compiled code.`
    : found.length > 0 ? "These have all of its self." : "None, since it has no samples of its own here.";
  return [remark(summary), ...found.flatMap(({ name, tier, runs, weight }) => [
    element("p", {}, element("b", {}, percent(weight, all)), ` in ${name}, ${tier}`),
    ...foldedTable({ className: "code" }, runs.flatMap(({ frames, instructions }) => [
      element("tr", { className: "position" }, element("td", {}), element("td", { colSpan: 2 }, inlineStack(profile, frames) || name)),
      ...instructions.map(({ number, address, text, target }) => element("tr", {},
        shareCell(selection, weights.get(number) ?? 0),
        element("td", { className: "word faint" }, address),
        element("td", {}, text, element("span", { className: "faint" }, target ? `  → ${target}` : "")))),
    ]), SHOWN_INSTRUCTIONS),
  ])];
}

/**
 * Those whose innermost frame is the method. A stub's instructions have no frames.
 * @type {(profile: Profile, listing: Listing, method: number) => Listing["runs"]}
 */
const ownRuns = ({ data }, { name, runs }, method) => runs.filter(({ frames }) =>
  frames.length > 0 ? data.frames[frames[frames.length - 1]][0] === method : name === data.functions[method].name);

/**
 * Innermost first.
 * @type {(profile: Profile, frames: number[]) => string}
 */
const inlineStack = ({ data }, frames) => frames.map((frame) => {
  const [method, line] = data.frames[frame], name = data.functions[method].name.split(".").slice(-2).join(".");
  return line === null ? name : `${name} (${data.lines[line]})`;
}).reverse().join(" ← ");
