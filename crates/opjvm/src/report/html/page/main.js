// Joins the controls to the views.

import { CallTree } from "./call_tree.js";
import { ComparisonView } from "./comparison_view.js";
import { byId, countInBytes, percent, remark } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { showHeading } from "./heading.js";
import { Profile, readData } from "./profile.js";
import { RecordingView } from "./recording_view.js";
import { SampleSelection } from "./selection.js";
import { showSites } from "./sites.js";
import { Timeline } from "./timeline.js";

/** @param {Profile} profile */
function showProfile(profile) {
  const { data } = profile;
  if (data.isInBytes) {
    countInBytes();
    byId("timeline-canvas", HTMLElement).ariaLabel = "Bytes by the time of their allocation. Drag over it to narrow the views below.";
  }
  if (data.held) showSites(data.held);
  const [search, reversed, jvmThreads, launchers, own] =
    ["search", "reversed", "jvm-threads", "launchers", "own"].map((id) => byId(id, HTMLInputElement));
  const [split, widths] = ["split", "widths"].map((id) => byId(id, HTMLSelectElement));
  const timeline = data.timeline && new Timeline(data.timeline, onNewSelection);
  const select = () => new SampleSelection(profile, timeline?.range ?? { start: 0, end: 1 },
    { hasJvmThreads: jvmThreads.checked, hasLaunchers: launchers.checked });
  const shownRecording = () => data.changes ? widths.selectedIndex : 0;
  const tree = () => new CallTree(selection, { isReversed: reversed.checked, split: split.value, recording: shownRecording() }).root;

  let selection = select();
  const view = data.changes ? new ComparisonView(selection, data.changes) : new RecordingView(selection);
  const graph = new FlameGraph(view, tree());

  function onSearch() {
    const matches = search.value ? profile.matching(search.value) : undefined;
    const shares = matches && selection.samplesWith(matches).map((samples, recording) => percent(samples, selection.totals[recording]));
    byId("matched", HTMLOutputElement).value = shares ? `${shares.join(" → ")} matched` : "";
    graph.highlight(matches);
    view.list((method) => matches?.[method] !== false && (!own.checked || data.functions[method].isOwn));
  }

  function showSelection() {
    view.select(selection);
    timeline?.show(selection);
    onSearch();
  }

  function onNewSelection() {
    selection = select();
    showSelection();
    graph.show(tree());
  }

  search.oninput = own.onchange = onSearch;
  jvmThreads.onchange = launchers.onchange = onNewSelection;
  reversed.onchange = split.onchange = widths.onchange = () => graph.show(tree());
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.select();
    search.focus();
  };
  if (!timeline) {
    const reason = data.changes ? [] : [remark("There is no timeline, since these samples have no times. OProfile's never do.")];
    byId("timeline", HTMLElement).replaceChildren(...reason);
  }
  showSelection();
}

try {
  const data = await readData();
  showHeading(data);
  byId("views", HTMLElement).hidden = false;
  showProfile(new Profile(data));
  byId("loading", HTMLElement).remove();
} catch (error) {
  byId("loading", HTMLElement).textContent =
    `This page cannot be shown (${error}). If the file is damaged, make it again with opjvm report; else use a newer browser.`;
  throw error;
}
