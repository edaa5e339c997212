// Draws the page from its address. Each step is done again only if what it depends on has changed.

import { currentView, onNewView } from "./address.js";
import { Clock } from "./clock.js";
import { ComparisonView } from "./comparison_view.js";
import { showControls, showParts } from "./controls.js";
import { byId, ignoreStrayDoubleClicks, remembering } from "./dom.js";
import { Findings } from "./findings.js";
import { FlameGraph } from "./flame_graph.js";
import { showHeading, showOverview } from "./heading.js";
import { HeatMap } from "./heat_map.js";
import { Profile, readData } from "./profile.js";
import { ALL_TIMES, RangeFields, within } from "./range_fields.js";
import { RecordingView } from "./recording_view.js";
import { Search } from "./search.js";
import { SampleSelection } from "./selection.js";
import { showSites } from "./sites.js";
import { Timeline } from "./timeline.js";
import { MILLISECOND } from "./units.js";
import { zoomedTree } from "./zoom.js";

/** @import { View } from "./address.js" */
/** @import { Overview } from "./data.d.ts" */
/** @import { Span } from "./profile.js" */

/**
 * Returns the function that shows a view of an event.
 * @type {(overview: Overview) => (profile: Profile, view: View) => void}
 */
function makePage(overview) {
  const clock = overview.clock ? new Clock(overview.clock) : undefined;
  const [timeline, heatMap, fields] = clock ? [new Timeline(overview, clock), new HeatMap(clock), new RangeFields()] : [];
  const findings = new Findings(overview.findings, clock), graph = new FlameGraph(), search = new Search();
  const tables = overview.changes ? new ComparisonView(overview.changes) : new RecordingView();
  byId("timeline", HTMLElement).hidden = !clock;
  byId("no-timeline", HTMLElement).hidden = Boolean(clock || overview.changes);

  const rangeOf = remembering(/** @type {(period: Span | null, from: string, to: string) => Span} */
    (period, from, to) => clock && fields && period ? fields.show(clock, period, from, to) : ALL_TIMES);
  const select = remembering(
    /** @type {(profile: Profile, range: Span, thread: string, hasIdle: boolean, hasJvm: boolean, hasLaunchers: boolean) => SampleSelection} */
    (profile, range, thread, hasIdle, hasJvm, hasLaunchers) => new SampleSelection(profile, { ...range, thread, hasIdle, hasJvm, hasLaunchers }));
  const showSelection = remembering(/** @type {(selection: SampleSelection, problem: string) => void} */ (selection, problem) => {
    showHeading(overview, clock, selection, problem);
    showParts(selection);
    if (clock) offerFullerPage(clock, selection);
  });
  const showHeld = remembering(showSites);
  const showTimeline = remembering(/** @type {(selection: SampleSelection, lanes: string) => void} */
    (selection, lanes) => selection.profile.period ? timeline?.show(selection, selection.profile.period, lanes) : undefined);
  const showHeatMap = remembering(/** @type {HeatMap["show"]} */ (profile, range, isWanted) => heatMap?.show(profile, range, isWanted));
  const list = remembering(/** @type {(selection: SampleSelection, matches: boolean[] | undefined, isOwnOnly: boolean, sort: string) => void} */
    (selection, matches, isOwnOnly, sort) =>
      tables.list(selection, (method) => matches?.[method] !== false && (!isOwnOnly || selection.profile.data.functions[method].isOwn), sort));
  const showChosen = remembering(/** @type {RecordingView["showChosen"]} */ (selection, label) => tables.showChosen(selection, label));
  /** @type {{shape: string, zoom: string} | undefined} */
  let last;

  return (profile, address) => {
    const view = showControls(address, profile), range = rangeOf(profile.period, view.from, view.to);
    // A comparison's verdicts are of all threads.
    const selection = select(profile, range, overview.changes ? "" : view.thread, view.idle === "1", view.jvm === "1", view.launchers === "1");
    findings.markCurrent(view);
    showSelection(selection, ["", profile.event.name].includes(view.event) ? "" : `the address names the event ${view.event}, which this page lacks`);
    showHeld(profile.data.held);
    showHeatMap(profile, range, view.heat === "1");
    showTimeline(selection, view.lanes);
    const tree = zoomedTree(selection, view, overview.changes && view.widths === "after" ? 1 : 0);
    const matches = search.show(selection, tree, view.search);
    graph.show(tables, tree, matches);
    list(selection, matches, view.own === "1", view.sort);
    showChosen(selection, view.method);
    // A change of the range or of the threads leaves the graph where the reader has scrolled to.
    const zoom = [view.group, view.zoom, view.reversedZoom].join(""), shape = [profile.event.name, view.reversed, view.split, tree.focus.depth].join();
    if (zoom !== last?.zoom || shape !== last.shape) graph.scrollToFocus();
    if (last && zoom !== last.zoom && zoom) graph.reveal();
    last = { shape, zoom };
  };
}

/**
 * A page that has only a part of the samples says how to get all of a range.
 * @type {(clock: Clock, selection: SampleSelection) => void}
 */
function offerFullerPage(clock, { profile: { data, period, event }, narrowing }) {
  // The command has whole milliseconds, and must not lose the first sample or the last.
  const whole = period ? { start: period.start - MILLISECOND, end: period.end + MILLISECOND } : narrowing;
  const { start, end } = within(narrowing, whole), line = byId("fuller-page", HTMLElement);
  line.hidden = !data.isThinned;
  const filters = data.recordings[0].filters.some((it) => !/^--(from|to) /.test(it)) ? ", with this page's other filters" : "";
  line.textContent = line.hidden ? "" : narrowing.start === -Infinity && narrowing.end === Infinity
    ? "Choose a range to get the command that makes a page with all of its samples."
    : `For a page with more of this range's samples, and its findings, run this${filters}: opjvm report DIR --format html --event ${event.name} --from ${clock.exact(start)} --to ${clock.exact(end)}`;
}

/** @param {unknown} error */
function giveUp(error) {
  byId("views", HTMLElement).hidden = true;
  Object.assign(byId("loading", HTMLElement), {
    hidden: false,
    textContent: `This page cannot be shown (${error}). If the file is damaged, make it again with opjvm report; else use a newer browser.`,
  });
  throw error;
}

async function openPage() {
  /** @type {Overview} */
  const overview = await readData("overview");
  const { events, firstShown } = overview, views = byId("views", HTMLElement);
  /** @type {Profile[]} */
  const profiles = [];
  showOverview(overview);
  ignoreStrayDoubleClicks();
  const show = makePage(overview);
  /** An event is unpacked when it is first wanted. Once it has been, this does not wait. */
  const showCurrent = async () => {
    const view = currentView(), shown = [view.event, firstShown].map((name) => events.findIndex((it) => it.name === name)).find((it) => it >= 0) ?? 0;
    if (!profiles[shown]) {
      views.ariaBusy = "true";
      profiles[shown] = new Profile(overview, events[shown], await readData(`event-${shown}`));
      await showCurrent();
      return;
    }
    Object.assign(views, { hidden: false, ariaBusy: "false" });
    byId("loading", HTMLElement).hidden = true;
    show(profiles[shown], view);
  };
  onNewView(() => showCurrent().catch(giveUp));
  await showCurrent();
}

openPage().catch(giveUp);
