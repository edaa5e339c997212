// Says what was recorded and what is missing from it, and offers the events.

import { NO_ZOOM, changeView } from "./address.js";
import { byId, element, remark } from "./dom.js";
import { within } from "./range_fields.js";
import { amountText, counted, grouped, percent } from "./units.js";

/** @import { Clock } from "./clock.js" */
/** @import { Overview, RecordedEvent } from "./data.d.ts" */
/** @import { SampleSelection } from "./selection.js" */

const KEPT_CHARACTERS = 60;
const GAPS_IN_STACKS = ["[incomplete]", "[frames in heap]"];
/**
 * Each event's title, and what its weight is.
 * @type {Record<string, [string, string] | undefined>}
 */
const EVENT_WORDS = {
  "cpu": ["CPU", " of CPU time"],
  "wall": ["Wall clock", " of thread time"],
  "holders": ["Lock holders", " of waiting for locks, by their holders"],
  "alloc": ["Allocated", " allocated"],
  "live": ["Live", " still held"],
  "malloc": ["malloc", " allocated"],
  "native-live": ["Native live", " still held"],
};

/** @type {(count: number) => string[]} */
const sideNames = (count) => count > 1 ? ["Before: ", "After: "] : [""];

/** @param {Overview} overview */
export function showOverview({ commands, events }) {
  document.title = `${commands.length > 1 ? "opjvm diff" : "opjvm"}: ${commands[0]}`;
  byId("commands", HTMLElement).append(...commands.map((command, side) => commandLine(sideNames(commands.length)[side] + command)));
  /** @type {(event: RecordedEvent) => number} */
  const placeOf = ({ name }) => events.findIndex((other) => other.name === (name === "holders" ? "wall" : name));
  // The holders stand beside their waiters.
  const choices = events.toSorted((one, other) => placeOf(one) - placeOf(other)).map((event) => {
    // A zoom and a thread are those of one event: the waiters for a lock are not its holders.
    const onchange = () => changeView({ ...NO_ZOOM, event: event.name, thread: "" });
    return element("label", { title: `--event ${event.name}` }, element("input", { type: "radio", name: "event", value: event.name, onchange }),
      element("b", {}, ` ${EVENT_WORDS[event.name]?.[0] ?? event.name} `), element("span", { className: "faint" }, amountText(event, event.weight)));
  });
  Object.assign(byId("events", HTMLElement), { hidden: events.length < 2 }).append(...choices);
}

/**
 * A long one loses its middle until it is clicked: the main class comes after the class path.
 * @type {(text: string) => HTMLElement}
 */
function commandLine(text) {
  const characters = [...text || "opjvm"], end = characters.splice(-KEPT_CHARACTERS);
  const button = element("button", { ariaExpanded: "false" }, element("span", {}, characters.join("")), element("span", {}, end.join("")));
  button.onclick = () => button.ariaExpanded = String(button.ariaExpanded === "false" || getSelection()?.type === "Range");
  return element("h1", {}, button);
}

/** @type {(overview: Overview, clock: Clock | undefined, selection: SampleSelection, problem: string) => void} */
export function showHeading({ warnings }, clock, selection, problem) {
  const { data, event, period, rows } = selection.profile;
  const incomplete = selection.weightsWith(data.functions.map(({ name }) => GAPS_IN_STACKS.includes(name)));
  const all = data.recordings.map(() => 0);
  rows.samples.forEach((samples, row) => all[data.threads[rows.thread[row]].recording] += samples);
  const facts = data.recordings.map((recording, side) => {
    const { samples, weight } = selection.inRange[side], amount = event.unit === "samples" ? "" : amountText(event, weight);
    return remark(sideNames(all.length)[side] + [
      `${samples < all[side] ? `${grouped(samples)} of ` : ""}${counted(all[side], "sample")} ${recording.sampling}`,
      amount && amount + (event.unit === "events" ? "" : EVENT_WORDS[event.name]?.[1] ?? ` of ${event.name}`),
      clock && period ? clock.spanText(within(selection.narrowing, period)) : recording.period,
      recording.filters.join(" "),
      `lost: ${recording.lostPercent === null ? "not recorded" : percent(recording.lostPercent, 100)}`,
      `incomplete: ${percent(incomplete[side], selection.totals[side])}`,
    ].filter(Boolean).join(" · "));
  });
  const texts = [problem, ...data.recordings.flatMap((recording) => recording.warnings), data.note, ...warnings].filter(Boolean);
  byId("heading", HTMLElement).replaceChildren(...facts, ...texts.map((text) => element("p", { className: "warning" }, `Warning: ${text}`)));
}
