// The samples over time, by tier. A drag over it, or its two fields, choose a range.

import { byId, clearedContext, legendEntry, onNewSizeOrTheme, percent, themeColour } from "./dom.js";

/** @import { Data } from "./data.d.ts" */
/** @import { SampleSelection, Slices } from "./selection.js" */

const AXIS_HEIGHT = 16;
const MIN_TICK_DISTANCE = 70;
/** In pixels. Anything shorter is a click, which takes the whole recording. */
const MIN_DRAG = 3;

export class Timeline {
  #canvas = byId("timeline-canvas", HTMLCanvasElement);
  #fields = [byId("from", HTMLInputElement), byId("to", HTMLInputElement)];
  #reset = byId("whole-time", HTMLButtonElement);
  /** @type {{colour: string, samples: Float64Array}[]} */
  #tiers = [];
  #scale;
  #onChange;

  /**
   * @param {NonNullable<Data["timeline"]>} scale
   * @param {() => void} onChange
   */
  constructor(scale, onChange) {
    this.#scale = scale;
    this.#onChange = onChange;
    /** @type {Slices} */
    this.range = { start: 0, end: scale.slices };
    const limits = { min: this.#seconds(0), max: this.#seconds(scale.slices), step: scale.nanoseconds / 1e9 };
    for (const field of this.#fields) Object.assign(field, limits, { onchange: () => this.#readFields() });
    this.#reset.onclick = () => this.#choose(0, scale.slices);
    this.#canvas.onpointerdown = (event) => this.#drag(event);
    onNewSizeOrTheme(this.#canvas, () => this.#draw());
  }

  /**
   * It draws all times, whichever are selected.
   * @param {SampleSelection} selection
   */
  show(selection) {
    const { rows, nodes, data: { kinds } } = selection.profile;
    // Inlined code counts for the compilation that holds it, whose kind comes first.
    const tierOf = kinds.map(({ tier }) => kinds.findIndex((kind) => kind.tier === tier));
    this.#tiers = kinds.map(({ colour }) => ({ colour, samples: new Float64Array(this.#scale.slices) }));
    rows.node.forEach((node, row) => {
      const kind = nodes.kind[selection.profile.codeNode(node)];
      if (selection.hasRole(rows.role[row])) this.#tiers[tierOf[kind]].samples[rows.slice[row]] += rows.samples[row];
    });
    byId("tiers", HTMLElement).replaceChildren(...this.#tiers.flatMap(({ colour, samples }, kind) => {
      const sum = samples.subarray(this.range.start, this.range.end).reduce((one, other) => one + other, 0);
      return sum > 0 ? [legendEntry(colour, `${kinds[kind].name} ${percent(sum, selection.totals[0])}`)] : [];
    }));
    this.#draw();
  }

  /** @type {(slice: number) => number} */
  #seconds(slice) {
    return (this.#scale.first + slice) * this.#scale.nanoseconds / 1e9;
  }

  #readFields() {
    const [start, end] = this.#fields.map((it) => Math.round(it.valueAsNumber * 1e9 / this.#scale.nanoseconds) - this.#scale.first);
    this.#choose(start || 0, Number.isNaN(end) ? this.#scale.slices : end);
  }

  /** @param {PointerEvent} down */
  #drag(down) {
    if (down.button !== 0) return;
    /** @type {(event: PointerEvent) => [number, number]} */
    const rangeTo = ({ offsetX }) => {
      const { slices } = this.#scale, scale = slices / this.#canvas.clientWidth;
      const left = Math.min(down.offsetX, offsetX), right = Math.max(down.offsetX, offsetX);
      return right - left < MIN_DRAG ? [0, slices] : [Math.floor(left * scale), Math.ceil(right * scale)];
    };
    this.#canvas.setPointerCapture(down.pointerId);
    this.#canvas.onpointermove = (event) => this.#mark(...rangeTo(event));
    this.#canvas.onlostpointercapture = () => {
      this.#canvas.onpointermove = null;
      this.#onChange();
    };
    this.#mark(...rangeTo(down));
  }

  /** @type {(start: number, end: number) => void} */
  #choose(start, end) {
    this.#mark(start, end);
    this.#onChange();
  }

  /** @type {(start: number, end: number) => void} */
  #mark(start, end) {
    const first = Math.max(0, Math.min(start, this.#scale.slices - 1));
    this.range = { start: first, end: Math.max(first + 1, Math.min(end, this.#scale.slices)) };
    this.#draw();
  }

  #draw() {
    const context = clearedContext(this.#canvas), { slices, first } = this.#scale, { start, end } = this.range;
    const width = this.#canvas.clientWidth, height = this.#canvas.clientHeight - AXIS_HEIGHT;
    /** @type {(slice: number) => number} */
    const xOf = (slice) => Math.round(slice * width / slices);
    const sums = Array.from({ length: slices }, (_, slice) => this.#tiers.reduce((sum, tier) => sum + tier.samples[slice], 0));
    const scale = height / Math.max(1, ...sums);
    const tick = [1, 2, 5, 10, 20, 50, 100].find((step) => xOf(step) >= MIN_TICK_DISTANCE) ?? slices;
    for (let slice = 0; slice < slices; slice++) {
      let y = height;
      context.globalAlpha = start <= slice && slice < end ? 1 : 0.25;
      for (const { colour, samples } of this.#tiers) {
        y -= samples[slice] * scale;
        context.fillStyle = colour;
        context.fillRect(xOf(slice), y, xOf(slice + 1) - xOf(slice), samples[slice] * scale);
      }
      if ((first + slice) % tick === 0) {
        context.globalAlpha = 1;
        context.fillStyle = themeColour("faint");
        context.fillRect(xOf(slice), height, 1, AXIS_HEIGHT / 2);
        context.fillText(`${this.#seconds(slice)} s`, xOf(slice) + 4, height + AXIS_HEIGHT / 2 + 1);
      }
    }
    [start, end].forEach((slice, field) => this.#fields[field].valueAsNumber = this.#seconds(slice));
    this.#reset.disabled = end - start === slices;
  }
}
