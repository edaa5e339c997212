// What threads did over time, in bins: the figures behind the timeline's chart and lanes.

import { Part } from "./profile.js";
import { MILLISECOND } from "./units.js";

/** @import { Profile, Span } from "./profile.js" */

/**
 * For each state that it has, by the state's number, the weight in each bin.
 * @typedef {Float64Array[]} Activity
 */
/** @typedef {{name: string, count: number}} Lane */

const MIN_BINS = 10, MAX_BINS = 400;
/** With less, a bin would show the sampler's rhythm or chance, and not the program. */
const MIN_SAMPLES_IN_BIN = 10, MIN_BIN = 10 * MILLISECOND;
const MAX_LANES = 100;

/** By the wall clock a state is running or a kind of wait. Under any other event it is a tier. */
export class States {
  /** @param {Profile} profile */
  constructor(profile) {
    const { kinds, nodes, rows, event } = profile, isWall = event.name === "wall";
    // Inlined code counts for the compilation that holds it, whose kind comes first.
    const stateOf = kinds.map(({ tier, isWait }) => isWall && !isWait ? 0 : kinds.findIndex((kind) => kind.tier === tier));
    /** Sleep is the last, so that it lies on top of what matters more. */
    this.sleep = kinds.length;
    const sleep = kinds.findIndex(({ tier }) => tier === "sleeping");
    this.all = [...kinds.map(({ name, colour }, state) => ({ name: isWall && state === 0 ? "running" : name, colour })),
      { name: kinds[sleep].name, colour: "" }];
    this.ofRow = Uint8Array.from(rows.node, (node) => stateOf[nodes.kind[profile.codeNode(node)]]).map((it) => it === sleep ? this.sleep : it);
  }
}

/** @type {(profile: Profile, span: Span) => number} */
export function binCount({ rows }, { start, end }) {
  let samples = 0;
  for (let row = 0; row < rows.node.length; row++) {
    // A wait is known to the tick.
    if (rows.end[row] > rows.start[row]) return MAX_BINS;
    if (start <= rows.start[row] && rows.start[row] < end) samples += rows.samples[row];
  }
  return Math.round(Math.max(MIN_BINS, Math.min(MAX_BINS, samples / MIN_SAMPLES_IN_BIN, (end - start) / MIN_BIN)));
}

/**
 * @param {Profile} profile
 * @param {States} states
 * @param {Span & {bins: number}} scale
 * @param {(row: number) => number} trackOf gives -1 to leave a row out
 * @returns {Activity[]} for each track that has any
 */
export function activities({ rows }, states, { start, end, bins }, trackOf) {
  /** @type {Activity[]} */
  const tracks = [];
  const scale = bins / (end - start);
  for (let row = 0; row < rows.node.length; row++) {
    const first = (rows.start[row] - start) * scale, last = (rows.end[row] - start) * scale;
    const track = last < 0 || first >= bins ? -1 : trackOf(row);
    if (track < 0) continue;
    const weights = (tracks[track] ??= [])[states.ofRow[row]] ??= new Float64Array(bins);
    if (first === last) weights[Math.floor(first)] += rows.weight[row];
    for (let bin = Math.max(0, Math.floor(first)); first < last && bin < Math.min(last, bins); bin++) {
      weights[bin] += rows.weight[row] * (Math.min(last, bin + 1) - Math.max(first, bin)) / (last - first);
    }
  }
  return tracks;
}

/** @type {(activity: Activity, bin: number) => number} */
export const weightIn = (activity, bin) => activity.reduce((sum, weights) => sum + weights[bin], 0);

/** @type {(activity: Activity, bins: number) => number} */
export const peakOf = (activity, bins) => Math.max(...Array.from({ length: bins }, (_, bin) => weightIn(activity, bin)));

/**
 * The program's busiest come first. Their order is that of the whole recording, so a range does not move them.
 * @type {(profile: Profile, by: "pool" | "name") => {lanes: Lane[], laneOfThread: number[], others: number}}
 */
export function lanesOf({ rows, data: { threads } }, by) {
  /** @type {Map<string, Lane & {parts: number[]}>} */
  const byName = new Map();
  const ofThread = threads.map((thread) => {
    const lane = byName.get(thread[by]) ?? { name: thread[by], count: 0, parts: [0, 0, 0] };
    byName.set(lane.name, lane);
    lane.count++;
    return lane;
  });
  rows.thread.forEach((thread, row) => ofThread[thread].parts[rows.part[row]] += rows.weight[row]);
  const sorted = [...byName.values()].sort((one, other) =>
    [Part.PROGRAM, Part.IDLE, Part.JVM].map((part) => other.parts[part] - one.parts[part]).find(Boolean) ?? 0);
  const lanes = sorted.slice(0, MAX_LANES), places = new Map(lanes.map((lane, place) => [lane, place]));
  return { lanes, laneOfThread: ofThread.map((lane) => places.get(lane) ?? -1), others: sorted.length - lanes.length };
}
