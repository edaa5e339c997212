// What happened over time: the samples by state, the collector's pauses, the compilations, and a lane for each pool or
// thread. It shows the chosen range with as much again on either side, and a drag over it chooses another.

import { States, activities, binCount, lanesOf, peakOf, weightIn } from "./activity.js";
import { changeView, currentView } from "./address.js";
import { byId, element, legendEntry, onNewSizeOrTheme, remembering, themeColour } from "./dom.js";
import { chooseRange, within } from "./range_fields.js";
import { Track, followDrag } from "./tracks.js";
import { MILLISECOND, counted, durationText, percent, rateText } from "./units.js";

/** @import { Activity } from "./activity.js" */
/** @import { Clock } from "./clock.js" */
/** @import { Overview } from "./data.d.ts" */
/** @import { Profile, Span } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */

/** In pixels. Anything shorter is a click, which takes the whole recording. */
const MIN_DRAG = 3;
/** A quiet lane is drawn at most so many times as high as the busiest one's scale would make it. */
const MAX_LANE_GAIN = 8;
const MAX_NAMED_COMPILATIONS = 2;

/** @type {(ariaLabel: string, id?: string) => HTMLCanvasElement} */
const trackCanvas = (ariaLabel, id) => element("canvas", { role: "img", ariaLabel, ...id && { id } });

export class Timeline {
  #all = byId("all-tracks", HTMLElement);
  #timesOfDay = trackCanvas("The time of day");
  #seconds = trackCanvas("The seconds after the first sample");
  #chart = trackCanvas("The samples over time. Drag over it to narrow every view.", "timeline-canvas");
  #pauseTrack = trackCanvas("The collector's pauses", "pauses");
  #compilationTrack = trackCanvas("The compilations", "compilations");
  #peak = element("span", { id: "peak", className: "faint" });
  #statesOf = remembering(/** @param {Profile} profile */ (profile) => new States(profile));
  #lanesOf = remembering(this.#makeLanes.bind(this));
  #clock;
  #pauses;
  #compilations;
  #arePartial;
  #kinds;
  /**
   * @type {{selection: SampleSelection, period: Span, scale: Span & {bins: number}, states: States, chart: Activity,
   *   lanes: {name: string, canvas: HTMLCanvasElement, activity: Activity}[]} | undefined}
   */
  #shown;

  /**
   * @param {Overview} overview
   * @param {Clock} clock
   */
  constructor({ markers: { pauses, compilations, names, isPartial }, kinds }, clock) {
    this.#clock = clock;
    this.#kinds = kinds;
    this.#arePartial = isPartial;
    this.#pauses = pauses.map(([start, length]) => ({ start: start * clock.tick, end: (start + length) * clock.tick }));
    this.#compilations = compilations.map(([time, method, tier]) =>
      ({ start: time * clock.tick, end: time * clock.tick, method: names[method], tier: names[tier] }));
    /** @type {(isShown: boolean, label: string, canvas: HTMLCanvasElement) => HTMLElement[]} */
    const track = (isShown, label, canvas) => isShown ? [element("span", { className: "faint" }, label), canvas] : [];
    byId("tracks", HTMLElement).append(
      ...track(clock.hasDate, `time of day, UTC${clock.hasDate ? clock.parts(0).zone : ""}`, this.#timesOfDay),
      ...track(!clock.isStore, "after the first sample", this.#seconds),
      this.#peak, this.#chart,
      ...track(pauses.length > 0, "collector's pauses", this.#pauseTrack),
      ...track(compilations.length > 0, "compilations", this.#compilationTrack),
    );
    this.#all.onpointerdown = (event) => event.target instanceof HTMLCanvasElement && this.#drag(event);
    this.#all.onpointermove = (event) => this.#describe(event);
    this.#all.onpointerleave = () => this.#describe();
    onNewSizeOrTheme(this.#chart, () => this.#draw());
  }

  /** @type {(selection: SampleSelection, period: Span, lanesBy: string) => void} */
  show(selection, period, lanesBy) {
    const { profile, narrowing } = selection, range = within(narrowing, period), length = range.end - range.start;
    const span = within({ start: range.start - length, end: range.end + length }, period);
    const scale = { ...span, bins: binCount(profile, span) }, states = this.#statesOf(profile);
    const [chart = []] = activities(profile, states, scale, (row) => selection.hasThreadOf(row) ? 0 : -1);
    const { lanes, laneOfThread } = this.#lanesOf(profile, lanesBy);
    const ofLanes = activities(profile, states, scale, (row) => laneOfThread[profile.rows.thread[row]] ?? -1);
    for (const { name, button } of lanes) button.ariaPressed = String(name === narrowing.thread);
    this.#shown = { selection, period, scale, states, chart, lanes: lanes.map((lane, place) => ({ ...lane, activity: ofLanes[place] ?? [] })) };
    const by = profile.data.held ? "time of allocation" : ["wall", "holders"].includes(profile.event.name) ? "state" : "tier";
    this.#peak.textContent = `by ${by}\nup to ${rateText(profile.event, peakOf(chart, scale.bins), (span.end - span.start) / scale.bins)}`;
    this.#draw();
    this.#describe();
  }

  /**
   * @param {Profile} profile
   * @param {string} by
   */
  #makeLanes(profile, by) {
    const { lanes, laneOfThread, others } = by === "none" ? { lanes: [], laneOfThread: [], others: 0 } : lanesOf(profile, by === "threads" ? "name" : "pool");
    const made = lanes.map(({ name, count }) => {
      const onclick = () => changeView({ thread: currentView().thread === name ? "" : name });
      const label = count > 1 ? `${name} (${count})` : name;
      return { name, button: element("button", { onclick, title: `Keep only ${label}` }, element("bdi", { dir: "ltr" }, label)), canvas: trackCanvas(`${name} over time`) };
    });
    const rest = others > 0 ? [element("span", { className: "faint" }, `and ${others} with less`)] : [];
    const pane = byId("lane-tracks", HTMLElement);
    pane.classList.toggle("tall", by === "threads");
    pane.replaceChildren(...made.flatMap(({ button, canvas }) => [button, canvas]), ...rest);
    return { lanes: made, laneOfThread };
  }

  /** @type {(event: PointerEvent, span: Span) => number} */
  #timeAt({ clientX }, { start, end }) {
    const { left, width } = this.#chart.getBoundingClientRect();
    return start + (end - start) * Math.max(0, Math.min((clientX - left) / width, 1));
  }

  /** @param {PointerEvent} down */
  #drag(down) {
    if (!this.#shown) return;
    const { scale, period } = this.#shown, mark = byId("dragged", HTMLElement);
    /** @type {(event: PointerEvent) => boolean} */
    const isDrag = ({ clientX }) => Math.abs(clientX - down.clientX) >= MIN_DRAG;
    this.#all.onclick = (event) => event.target === down.target && !isDrag(event) && chooseRange(this.#clock, period, period);
    followDrag(down, (event) => {
      const { left, right } = this.#chart.getBoundingClientRect(), x = Math.max(left, Math.min(event.clientX, right));
      mark.hidden = false;
      mark.style.left = `${Math.min(x, down.clientX) - this.#all.getBoundingClientRect().left}px`;
      mark.style.width = `${Math.abs(x - down.clientX)}px`;
    }, (up) => {
      mark.hidden = true;
      if (!up || !isDrag(up)) return;
      const [start, end] = [down, up].map((event) => this.#timeAt(event, scale)).sort((one, other) => one - other);
      chooseRange(this.#clock, period, { start, end: Math.max(end, start + 2 * MILLISECOND) });
    });
  }

  /**
   * Says what is under the pointer, or without one what markers the range has.
   * @param {PointerEvent} [event]
   */
  #describe(event) {
    if (!this.#shown) return;
    const { selection: { profile, narrowing }, scale, states, chart, lanes } = this.#shown, line = byId("moment", HTMLElement);
    if (!(event?.target instanceof HTMLCanvasElement)) {
      line.textContent = [...this.#markersIn(narrowing), ...this.#arePartial ? ["only a part of them is kept"] : []].join(" · ");
      return;
    }
    const time = this.#timeAt(event, scale), length = (scale.end - scale.start) / scale.bins, clock = this.#clock;
    const bin = Math.min(Math.floor((time - scale.start) / length), scale.bins - 1), start = scale.start + bin * length;
    const lane = lanes.find(({ canvas }) => canvas === event.target), activity = lane?.activity ?? chart;
    const shares = activity.flatMap((weights, state) => weights[bin] > 0 ? [`${states.all[state].name} ${percent(weights[bin], weightIn(activity, bin))}`] : []);
    const isOnMarkers = event.target === this.#pauseTrack || event.target === this.#compilationTrack;
    line.textContent = [
      clock.hasDate && clock.parts(time).time, !clock.isStore && `${clock.exact(time)} s`, lane?.name,
      ...isOnMarkers ? [] : [rateText(profile.event, weightIn(activity, bin), length), shares.join(", ")],
      ...this.#markersIn({ start, end: start + length }),
    ].filter(Boolean).join(" · ");
  }

  /** @type {(span: Span) => string[]} */
  #markersIn(span) {
    /** @type {(marker: Span) => boolean} */
    const reachesIn = ({ start, end }) => end >= span.start && start < span.end;
    const lengths = this.#pauses.filter(reachesIn).map(({ start, end }) => end - start), compiled = this.#compilations.filter(reachesIn);
    const [sum, longest] = [lengths.reduce((one, other) => one + other, 0), lengths.reduce((one, other) => Math.max(one, other), 0)];
    const names = compiled.length <= MAX_NAMED_COMPILATIONS ? `: ${compiled.map(({ method, tier }) => `${method} (${tier})`).join(", ")}` : "";
    return [
      ...lengths.length > 0 ? [`${counted(lengths.length, "pause")} of the collector, ${durationText(sum)} in all, the longest ${durationText(longest)}`] : [],
      ...compiled.length > 0 ? [counted(compiled.length, "compilation") + names] : [],
    ];
  }

  #draw() {
    if (!this.#shown) return;
    const { selection, scale, states, chart, lanes } = this.#shown, { bins } = scale;
    const colours = states.all.map(({ colour }) => colour || themeColour("asleep"));
    /** @type {(tier: string) => string} */
    const colourOf = (tier) => this.#kinds.find((kind) => kind.tier === tier)?.colour ?? "";
    if (this.#clock.hasDate) new Track(this.#timesOfDay, scale).drawTimesOfDay(this.#clock);
    new Track(this.#seconds, scale).drawSeconds();
    // By the wall clock a lane is always full, and shows proportions.
    const peaks = lanes.map(({ activity }) => peakOf(activity, bins)), isWall = selection.profile.event.name === "wall";
    const tracks = [
      new Track(this.#chart, scale).drawActivity(chart, colours, bins, peakOf(chart, bins)),
      new Track(this.#pauseTrack, scale).drawMarkers(this.#pauses, colourOf("paused")),
      new Track(this.#compilationTrack, scale).drawMarkers(this.#compilations, colourOf("c1")),
      ...lanes.map(({ canvas, activity }, lane) => new Track(canvas, scale).drawActivity(activity, colours, bins, Math.max(peaks[lane], isWall ? 0 : Math.max(...peaks) / MAX_LANE_GAIN))),
    ];
    for (const track of tracks) track.dimOutside(selection.narrowing);
    /** @type {number[]} */
    const sums = [];
    for (const row of selection.rows) sums[states.ofRow[row]] = (sums[states.ofRow[row]] ?? 0) + selection.weights[row];
    byId("states", HTMLElement).replaceChildren(...sums.flatMap((sum, state) =>
      sum >= selection.totals[0] / 2000 ? [legendEntry(colours[state], `${states.all[state].name} ${percent(sum, selection.totals[0])}`)] : []));
  }
}
