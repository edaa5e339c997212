// The whole recording in columns of a round length, in each of which time runs downwards. What recurs makes stripes.

import { byId, onNewSizeOrTheme, themeColour } from "./dom.js";
import { chooseRange, within } from "./range_fields.js";
import { Track, followDrag } from "./tracks.js";
import { durationText, rateText } from "./units.js";

/** @import { Clock } from "./clock.js" */
/** @import { Heat } from "./data.d.ts" */
/** @import { Profile, Span } from "./profile.js" */

/** This part of the cells that have any weight is hotter than the scale, so that one spike does not bleach the rest. */
const OFF_THE_SCALE = 0.002;

export class HeatMap {
  #canvas = byId("heat-canvas", HTMLCanvasElement);
  #clock;
  /** @type {{profile: Profile, heat: Heat, period: Span, span: Span, columns: number, hottest: number, range: Span} | undefined} */
  #shown;

  /** @param {Clock} clock */
  constructor(clock) {
    this.#clock = clock;
    this.#canvas.onpointerdown = (event) => this.#drag(event);
    this.#canvas.onpointermove = (event) => this.#describe(event);
    onNewSizeOrTheme(this.#canvas, () => this.#draw());
  }

  /** @type {(profile: Profile, range: Span, isWanted: boolean) => void} */
  show(profile, range, isWanted) {
    const { data: { heat }, period, event } = profile;
    byId("heat-map", HTMLElement).hidden = !isWanted || !heat;
    this.#shown = undefined;
    if (!isWanted || !heat || !period) return;
    const columns = Math.ceil(heat.cells.length / heat.cellsInColumn), columnLength = heat.cellLength * heat.cellsInColumn;
    const start = heat.start * this.#clock.tick, warm = Float64Array.from(heat.cells.filter(Boolean)).sort();
    const hottest = warm[Math.floor(warm.length * (1 - OFF_THE_SCALE))] ?? 0;
    this.#shown = { profile, heat, period, span: { start, end: start + columns * columnLength }, columns, hottest, range };
    byId("heat-caption", HTMLElement).textContent = [
      event.name === "wall" ? "heat map of the threads held up by a lock, the JVM or a lack of CPUs" : "heat map of all threads",
      `up to ${rateText(event, hottest * heat.unit, heat.cellLength)}`,
      `a column is ${durationText(columnLength)}, from the top`,
    ].join("\n");
    this.#draw();
  }

  /**
   * The times of the cell under the pointer, and of its column.
   * @type {(event: MouseEvent) => {cell: number, ofCell: Span, ofColumn: Span}}
   */
  #placeAt({ clientX, clientY }) {
    if (!this.#shown) throw new Error("the heat map is not shown");
    const { heat: { cellLength, cellsInColumn }, span, columns } = this.#shown, { left, top, width, height } = this.#canvas.getBoundingClientRect();
    /** @type {(part: number, count: number) => number} */
    const indexAt = (part, count) => Math.max(0, Math.min(Math.floor(part * count), count - 1));
    /** @type {(first: number, count: number) => Span} */
    const times = (first, count) => ({ start: span.start + first * cellLength, end: span.start + (first + count) * cellLength });
    const first = indexAt((clientX - left) / width, columns) * cellsInColumn, cell = first + indexAt((clientY - top) / height, cellsInColumn);
    return { cell, ofCell: times(cell, 1), ofColumn: times(first, cellsInColumn) };
  }

  /** @param {PointerEvent} down */
  #drag(down) {
    if (!this.#shown) return;
    const { period } = this.#shown, first = this.#placeAt(down);
    /** @type {(event: MouseEvent) => Span} */
    const rangeTo = (event) => {
      const { cell, ofCell } = this.#placeAt(event);
      return cell === first.cell ? first.ofColumn : { start: Math.min(first.ofCell.start, ofCell.start), end: Math.max(first.ofCell.end, ofCell.end) };
    };
    /** @type {(event: MouseEvent) => void} */
    const choose = (event) => chooseRange(this.#clock, period, within(rangeTo(event), period));
    this.#canvas.onclick = (event) => this.#placeAt(event).cell === first.cell && choose(event);
    followDrag(down, (event) => this.#draw(rangeTo(event)), (up) => up && this.#placeAt(up).cell !== first.cell ? choose(up) : this.#draw());
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    if (!this.#shown) return;
    const { profile, heat } = this.#shown, { cell, ofCell } = this.#placeAt(event);
    const rate = rateText(profile.event, (heat.cells[cell] ?? 0) * heat.unit, heat.cellLength);
    byId("moment", HTMLElement).textContent = `${this.#clock.spanText(ofCell)} · ${rate}`;
  }

  #draw(range = this.#shown?.range) {
    if (!this.#shown || !range) return;
    const { heat: { cells, cellLength, cellsInColumn }, span, columns, hottest } = this.#shown;
    const { context, width, height } = new Track(this.#canvas, span), axis = new Track(byId("heat-axis", HTMLCanvasElement), span);
    if (this.#clock.isStore) axis.drawTimesOfDay(this.#clock);
    else axis.drawSeconds();
    // Where columns share a pixel it has their hottest cells, so that no brief stall is lost.
    const drawn = Math.min(columns, Math.floor(width * devicePixelRatio)), image = new ImageData(Math.max(drawn, 1), cellsInColumn);
    const colour = [1, 3, 5].map((at) => parseInt(themeColour("heat").trim().slice(at, at + 2), 16));
    cells.forEach((weight, cell) => {
      const at = 4 * (cell % cellsInColumn * drawn + Math.floor(Math.floor(cell / cellsInColumn) * drawn / columns));
      if (weight > 0) image.data.set([...colour, Math.max(image.data[at + 3], 12 + 243 * weight / hottest)], at);
    });
    const pixels = new OffscreenCanvas(image.width, image.height);
    pixels.getContext("2d")?.putImageData(image, 0, 0);
    Object.assign(context, { fillStyle: themeColour("shade"), imageSmoothingEnabled: false });
    context.fillRect(0, 0, width, height);
    context.drawImage(pixels, 0, 0, width, height);
    if (range.start <= span.start && range.end >= span.end) return;
    const [start, end] = [range.start, range.end].map((time) => Math.max(0, Math.min((time - span.start) / cellLength / cellsInColumn, columns)));
    const [first, last] = [Math.floor(start), Math.ceil(end) - 1], [top, bottom] = [(start - first) * height, (end - last) * height];
    const [left, afterFirst, beforeLast, right] = [first, first + 1, last, last + 1].map((column) => column * width / columns);
    const corners = first === last ? [[left, top], [right, top], [right, bottom], [left, bottom]]
      : [[left, top], [afterFirst, top], [afterFirst, 0], [right, 0], [right, bottom], [beforeLast, bottom], [beforeLast, height], [left, height]];
    Object.assign(context, { strokeStyle: themeColour("accent"), lineWidth: 2 });
    context.stroke(new Path2D(`M${corners.join("L")}Z`));
  }
}
