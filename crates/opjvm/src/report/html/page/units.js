// Weights, shares and lengths of time as text.

/** @import { RecordedEvent } from "./data.d.ts" */

export const MILLISECOND = 1e6, SECOND = 1e9, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(1)}%`;

/** @type {(count: number) => string} */
export const grouped = (count) => Math.round(count).toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${grouped(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;

/** @type {(count: number) => string} */
export function bytesText(count) {
  const power = Math.floor(Math.log2(Math.max(count, 1)) / 10), value = count / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 99.95 ? 1 : 0)} ${BYTE_UNITS[power]}`;
}

/** @type {(nanoseconds: number) => string} */
export function durationText(nanoseconds) {
  const [unit, name] = nanoseconds < SECOND ? [MILLISECOND, "ms"] : nanoseconds < 10 * HOUR ? [SECOND, "s"] : [HOUR, "h"];
  const value = nanoseconds / unit;
  return `${value < 100 ? Number(value.toPrecision(3)) : grouped(value)} ${name}`;
}

/**
 * It is empty if the unit is not known.
 * @type {(event: RecordedEvent, weight: number) => string}
 */
export function amountText({ name, unit }, weight) {
  if (unit === "nanoseconds") return durationText(weight);
  if (unit === "bytes") return bytesText(weight);
  return unit && (unit === "events" && name !== "cpu" ? `${grouped(weight)} ${name}` : `${grouped(weight)} ${unit}`);
}

/**
 * Of so much weight in so many nanoseconds: `1.5 CPUs`, `12 threads` or `3.0 MiB/s`.
 * @type {(event: RecordedEvent, weight: number, length: number) => string}
 */
export function rateText(event, weight, length) {
  if (event.unit !== "nanoseconds") return `${amountText(event, weight * SECOND / length) || grouped(weight * SECOND / length)}/s`;
  const count = Number((weight / length).toPrecision(weight / length < 100 ? 2 : 6));
  return `${count < 100 ? count : grouped(count)} ${["wall", "holders"].includes(event.name) ? "thread" : "CPU"}${count === 1 ? "" : "s"}`;
}
