// The boxes and menus. Each shows one part of the address, and changes it.

import { changeView } from "./address.js";
import { byId } from "./dom.js";
import { Part, hasName } from "./profile.js";
import { SECOND, percent } from "./units.js";

/** @import { View } from "./address.js" */
/** @import { Profile } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */

const BOXES = /** @type {const} */ ({ heat: "heat", idle: "idle-threads", jvm: "jvm-threads", launchers: "launchers", reversed: "reversed", own: "own" });
const MENUS = /** @type {const} */ (["lanes", "split", "widths"]);
const LONG_RECORDING = 30 * SECOND;

/**
 * Sets the controls, and returns the view with their defaults filled in. A box is "1" or "0".
 * @type {(view: View, profile: Profile) => View}
 */
export function showControls(view, { event, period, data, rows }) {
  const isChosen = data.threads.map((thread) => hasName(thread, view.thread));
  // By the wall clock the program's work would be a sliver, so the page opens on the shares of the text report.
  const showsAllThreads = event.name !== "wall" || data.recordings.length > 1
    || !rows.thread.some((thread, row) => isChosen[thread] && rows.part[row] === Part.PROGRAM);
  const isLong = period !== null && period.end - period.start >= LONG_RECORDING;
  /** @type {Record<string, boolean>} */
  const defaults = { heat: isLong && !data.held, idle: showsAllThreads, jvm: showsAllThreads };
  const filled = { ...view };
  for (const name of /** @type {(keyof BOXES)[]} */ (Object.keys(BOXES))) {
    const box = byId(BOXES[name], HTMLInputElement), usual = defaults[name] ?? false;
    box.checked = view[name] ? view[name] === "1" : usual;
    box.onchange = () => changeView({ [name]: box.checked === usual ? "" : String(Number(box.checked)) });
    filled[name] = String(Number(box.checked));
  }
  for (const name of MENUS) {
    const menu = byId(name, HTMLSelectElement);
    menu.selectedIndex = Math.max(0, [...menu.options].findIndex(({ value }) => value === view[name]));
    menu.onchange = () => changeView({ [name]: menu.selectedIndex > 0 ? menu.value : "" });
    filled[name] = menu.value;
  }
  for (const choice of byId("events", HTMLElement).querySelectorAll("input")) choice.checked = choice.value === event.name;
  showLabelOf("widths", data.recordings.length > 1);
  return filled;
}

/** @type {(id: string, isShown: boolean) => void} */
function showLabelOf(id, isShown) {
  byId(id, HTMLElement).closest("label")?.toggleAttribute("hidden", !isShown);
}

/**
 * Says how much the boxes of threads stand for, and which thread is chosen.
 * @param {SampleSelection} selection
 */
export function showParts({ profile, inRange, narrowing: { thread } }) {
  for (const [name, part] of /** @type {const} */ ([["idle", Part.IDLE], ["jvm", Part.JVM]])) {
    showLabelOf(BOXES[name], profile.rows.part.includes(part));
    byId(`${name}-share`, HTMLElement).textContent = inRange.map(({ parts, weight }) => percent(parts[part], weight)).join(" → ");
  }
  const onclick = () => {
    // This button goes, and would take the focus with it.
    byId("zoom-out", HTMLElement).focus();
    changeView({ thread: "" });
  };
  Object.assign(byId("all-threads", HTMLElement), { hidden: !thread, textContent: `✕ Only ${thread}`, onclick });
}
