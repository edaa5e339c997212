// The fields From and To, and the range that they mean.

import { changeView } from "./address.js";
import { byId } from "./dom.js";

/** @import { Clock } from "./clock.js" */
/** @import { Span } from "./profile.js" */

export const ALL_TIMES = { start: -Infinity, end: Infinity };

export class RangeFields {
  #fields = [byId("from", HTMLInputElement), byId("to", HTMLInputElement)];

  constructor() {
    for (const field of this.#fields) field.onchange = () => changeView({ [field.id]: field.value.trim() }, { awaitsRelease: true });
    byId("whole-time", HTMLElement).onclick = () => changeView({ from: "", to: "" });
  }

  /**
   * Returns the range, or all times if it has had to say what is wrong with the texts.
   * @type {(clock: Clock, period: Span, from: string, to: string) => Span}
   */
  show(clock, period, from, to) {
    const ends = [from ? clock.parse(from) : -Infinity, to ? clock.parse(to) : Infinity], [start, end] = ends.map(Number);
    const problem = ends.find((it) => typeof it === "string")
      ?? (start >= period.end || end <= period.start ? `Nothing is in that range, since the page has only ${clock.brief(period.start)} to ${clock.brief(period.end)}.`
        : start >= end ? "From must be before To." : "");
    byId("range-problem", HTMLElement).textContent = problem && `${problem} The whole recording is shown.`;
    const areBothTimes = ends.every((it) => typeof it === "number");
    this.#fields.forEach((field, place) => {
      field.value = [from, to][place];
      field.ariaInvalid = String(Boolean(problem && field.value) && (areBothTimes || typeof ends[place] === "string"));
    });
    return problem ? ALL_TIMES : { start, end };
  }
}

/**
 * An end that reaches that of the period is left open.
 * @type {(clock: Clock, period: Span, range: Span) => void}
 */
export function chooseRange(clock, period, { start, end }) {
  changeView({ from: start <= period.start ? "" : clock.brief(start), to: end >= period.end ? "" : clock.brief(end) });
}

/** @type {(range: Span, period: Span) => Span} */
export const within = (range, period) => ({ start: Math.max(range.start, period.start), end: Math.min(range.end, period.end) });
