// Draws the rows of the timeline, each on a canvas of its own that spans the same times.

import { clearedContext, themeColour } from "./dom.js";
import { DAY, HOUR, MILLISECOND, MINUTE, SECOND } from "./units.js";

/** @import { Activity } from "./activity.js" */
/** @import { Clock } from "./clock.js" */
/** @import { Span } from "./profile.js" */

const MIN_TICK_DISTANCE = 95;
const TICK_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500].map((count) => count * MILLISECOND),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 28, 364].map((count) => count * DAY),
];

export class Track {
  /**
   * It clears the canvas.
   * @param {HTMLCanvasElement} canvas
   * @param {Span} span
   */
  constructor(canvas, span) {
    this.span = span;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.context = clearedContext(canvas);
  }

  /** @type {(time: number) => number} */
  x(time) {
    return (time - this.span.start) * this.width / (this.span.end - this.span.start);
  }

  /**
   * Stacks the states of each bin. The height is that of `peak`.
   * @type {(activity: Activity, colours: string[], bins: number, peak: number) => Track}
   */
  drawActivity(activity, colours, bins, peak) {
    const tops = new Float64Array(bins).fill(this.height);
    activity.forEach((weights, state) => {
      this.context.fillStyle = colours[state];
      weights.forEach((weight, bin) => {
        const [left, right] = [bin, bin + 1].map((edge) => Math.round(edge * this.width / bins)), height = weight * this.height / peak;
        if (weight > 0) this.context.fillRect(left, tops[bin] -= height, right - left, height);
      });
    });
    return this;
  }

  /**
   * Where many fall on one pixel, its bar is as high as its part of the most that a pixel has.
   * @type {(spans: Span[], colour: string) => Track}
   */
  drawMarkers(spans, colour) {
    const sums = new Float64Array(Math.ceil(this.width));
    for (const { start, end } of spans) {
      const [left, right] = [this.x(start), this.x(end)];
      for (let x = Math.max(0, Math.floor(left)); x <= right && x < sums.length; x++) {
        sums[x] += right > left ? Math.min(right, x + 1) - Math.max(left, x) : 1;
      }
    }
    const peak = Math.max(...sums);
    this.context.fillStyle = colour;
    sums.forEach((sum, x) => sum > 0 && this.context.fillRect(x, this.height, 1, -Math.max(4, this.height * sum / peak)));
    return this;
  }

  /** @type {(clock: Clock) => Track} */
  drawTimesOfDay(clock) {
    return this.#drawTicks(clock.local(this.span.start) % (DAY / MILLISECOND) * MILLISECOND, (tick, step) => {
      const { day, time } = clock.parts(tick);
      return step >= DAY || time === "00:00:00.000" ? day : time.slice(0, step >= MINUTE ? 5 : step >= SECOND ? 8 : 12);
    });
  }

  drawSeconds() {
    return this.#drawTicks(this.span.start, (tick) => `${Math.round(tick / MILLISECOND) / 1000} s`);
  }

  /**
   * `reading` is what the axis has at its start.
   * @type {(reading: number, label: (tick: number, step: number) => string) => Track}
   */
  #drawTicks(reading, label) {
    const { context, span: { start, end } } = this;
    const step = TICK_STEPS.find((it) => this.x(start + it) >= MIN_TICK_DISTANCE) ?? (end - start) / 2;
    context.fillStyle = themeColour("faint");
    for (let tick = start + Math.ceil(reading / step) * step - reading; tick < end; tick += step) {
      const text = label(tick, step), x = Math.floor(this.x(tick));
      context.fillRect(x, 2, 1, this.height);
      if (x + 4 + context.measureText(text).width <= this.width) context.fillText(text, x + 4, this.height / 2);
    }
    return this;
  }

  /** @param {Span} range */
  dimOutside({ start, end }) {
    const [left, right] = [start, end].map((time) => Math.max(0, Math.min(this.x(time), this.width)));
    Object.assign(this.context, { fillStyle: themeColour("paper"), globalAlpha: 0.65 });
    this.context.fillRect(0, 0, left, this.height);
    this.context.fillRect(right, 0, this.width - right, this.height);
  }
}

/**
 * Calls `onMove` as the pointer is dragged from a press, and then `onEnd`, with nothing if the drag was given up.
 * @type {(down: PointerEvent, onMove: (event: PointerEvent) => void, onEnd: (event?: PointerEvent) => void) => void}
 */
export function followDrag(down, onMove, onEnd) {
  if (down.button !== 0) return;
  const listeners = new AbortController(), { signal } = listeners;
  /** @type {(event?: PointerEvent) => void} */
  const end = (event) => {
    listeners.abort();
    onEnd(event);
  };
  addEventListener("pointermove", onMove, { signal });
  addEventListener("pointerup", end, { signal });
  addEventListener("pointercancel", () => end(), { signal });
}
