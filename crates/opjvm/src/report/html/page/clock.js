// Times as the reader types and reads them: those of `--from` and `--to`, in the time zone that the page was made in.

import { DAY, HOUR, MILLISECOND, MINUTE, SECOND } from "./units.js";

/** @import { ClockData } from "./data.d.ts" */
/** @import { Span } from "./profile.js" */

/** @type {Record<string, number>} */
const TIME_UNITS = { ns: 1, us: 1e3, ms: MILLISECOND, s: SECOND, sec: SECOND, m: MINUTE, min: MINUTE, h: HOUR, d: DAY };
const LENGTH = /(\d+(?:\.\d+)?) *(ns|us|ms|sec|min|[smhd]) */gy;
const ON_THE_CLOCK = /^(?:(\d{4}-\d\d-\d\d)(?:[T ]|$))?(?:([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(Z|UTC|[+-]\d\d:\d\d)?$/;
const TIME_FORMS = "Give a time after the first sample such as 1.5, 500ms or 2m, -30s to count back from the end, or a time of day such as 14:03:05";
const ONLY_TIMES_OF_DAY = "This page has only a part of a store, so give a time of day such as 14:03:05";

export class Clock {
  #date;
  #offsets;
  #isPartOfStore;

  /** @param {ClockData} data */
  constructor({ tick, last, date, offsets, isStore, isPartOfStore }) {
    this.tick = tick;
    this.last = last * tick;
    this.isStore = isStore;
    this.hasDate = date !== null;
    this.#isPartOfStore = isPartOfStore;
    this.#date = date ?? 0;
    this.#offsets = offsets.map(([from, seconds]) => ({ from: from * tick, offset: seconds * 1000 }));
  }

  /**
   * In milliseconds.
   * @type {(time: number) => number}
   */
  #offsetAt(time) {
    return (this.#offsets.findLast(({ from }) => from <= time) ?? this.#offsets[0]).offset;
  }

  /**
   * The milliseconds since 1970 that a clock in the page's zone shows.
   * @type {(time: number) => number}
   */
  local(time) {
    return this.#date + time / MILLISECOND + this.#offsetAt(time);
  }

  /**
   * `2027-01-31`, `14:03:05.250` and `+01:00`
   * @type {(time: number) => {day: string, time: string, zone: string}}
   */
  parts(time) {
    const text = new Date(Math.round(this.local(time))).toISOString(), offset = this.#offsetAt(time);
    const zone = (offset < 0 ? "-" : "+") + new Date(Math.abs(offset)).toISOString().slice(11, 16);
    return { day: text.slice(0, 10), time: text.slice(11, 23), zone };
  }

  /**
   * As `--from` takes it on any machine.
   * @type {(time: number) => string}
   */
  exact(time) {
    if (!this.isStore) return String(Math.max(0, Math.round(time / MILLISECOND)) / 1000);
    const parts = this.parts(time);
    return `${parts.day}T${parts.time.replace(/\.?0+$(?<=\.\d*)/, "")}${parts.zone}`;
  }

  /**
   * The same, as short as this page understands it.
   * @type {(time: number) => string}
   */
  brief(time) {
    const exact = this.exact(time);
    if (!this.isStore || this.#offsets.length > 1) return exact;
    return exact.slice(0 <= time && time <= this.last && this.last < DAY / 2 ? "2027-01-31T".length : 0, -"+01:00".length);
  }

  /**
   * `from 2027-01-31 14:03:00.000 to 14:05:00.000 +01:00`
   * @type {(span: Span) => string}
   */
  spanText({ start, end }) {
    if (!this.hasDate) return `from ${this.exact(start)} s to ${this.exact(end)} s`;
    const [from, to] = [start, end].map((time) => this.parts(time)), length = end - start < MINUTE ? 12 : 8;
    const words = [from.day, from.time.slice(0, length), from.zone !== to.zone && from.zone, "to", from.day !== to.day && to.day, to.time.slice(0, length), to.zone];
    return `from ${words.filter(Boolean).join(" ")}`;
  }

  /**
   * A text in the result says what is wrong.
   * @type {(typed: string) => number | string}
   */
  parse(typed) {
    const text = typed.trim(), length = parseLength(text.replace(/^-/, ""));
    // `--from` counts from the ends of the whole store, which the page does not know.
    if (length !== undefined && this.#isPartOfStore) return `${ONLY_TIMES_OF_DAY}.`;
    if (length !== undefined) return text.startsWith("-") ? this.last - length : length;
    const [, day, hours, minutes, seconds, zone] = text.match(ON_THE_CLOCK) ?? [];
    const midnight = Date.parse(day);
    if (day ? !new Date(midnight || 0).toISOString().startsWith(day) : !hours) return `“${text}” is no time. ${this.#isPartOfStore ? ONLY_TIMES_OF_DAY : TIME_FORMS}.`;
    if (!this.hasDate) return "This recording has no date. Give a time after its first sample, such as 30s.";
    const sinceMidnight = 1000 * (3600 * Number(hours ?? 0) + 60 * Number(minutes ?? 0) + Number(seconds ?? 0));
    const moments = this.#moments(day ? [midnight] : this.#midnights(), sinceMidnight, zone);
    /** @type {(time: number) => number} */
    const distance = (time) => Math.max(-time, time - this.last, 0);
    const inside = moments.filter((time) => distance(time) === 0);
    if (inside.length > 1) return `${text} is in the recording ${inside.length} times. Say which, as in ${this.exact(inside[0])}.`;
    return moments.sort((one, other) => distance(one) - distance(other)).at(0) ?? `There was no ${text}, since the clocks were put forward.`;
  }

  /** Of the recorded days and those beside them, as a clock shows them. */
  #midnights() {
    const [first, last] = [0, this.last].map((time) => Math.floor(this.local(time) * MILLISECOND / DAY));
    return Array.from({ length: last - first + 3 }, (_, day) => (first - 1 + day) * DAY / MILLISECOND);
  }

  /** @type {(midnights: number[], sinceMidnight: number, zone: string | undefined) => number[]} */
  #moments(midnights, sinceMidnight, zone) {
    const offsets = zone ? [-Date.parse(`1970-01-01T00:00${zone.replace("UTC", "Z")}`)] : [...new Set(this.#offsets.map(({ offset }) => offset))];
    return offsets.flatMap((offset) => midnights.map((midnight) => (midnight + sinceMidnight - offset - this.#date) * MILLISECOND)
      .filter((time) => zone ? !Number.isNaN(time) : this.#offsetAt(time) === offset));
  }
}

/** @type {(text: string) => number | undefined} */
function parseLength(text) {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Math.round(Number(text) * SECOND);
  const terms = [...text.matchAll(LENGTH)];
  if (!text || terms.map(([term]) => term).join("") !== text) return undefined;
  return Math.round(terms.reduce((sum, [, number, unit]) => sum + Number(number) * TIME_UNITS[unit], 0));
}
