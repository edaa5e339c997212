// The sites that still hold memory, with their growth and their ages.

import { byId, bytesText, element, remark } from "./dom.js";

/** @import { Data } from "./data.d.ts" */

/** @param {NonNullable<Data["held"]>} held */
export function showSites({ sites, note }) {
  const headings = ["bytes", "over time", "trend", "ages", "site"].map((text, column) =>
    element("th", { className: column === 0 ? "figure" : "" }, text));
  const rows = sites.map(({ bytes, sparkline, verdict, ages, label }) => element("tr", {},
    element("td", { className: "figure" }, bytesText(bytes)),
    element("td", { className: "word code", ariaHidden: "true" }, sparkline),
    ...[verdict, ages].map((text) => element("td", { className: "word" }, text)),
    element("td", {}, label)));
  const section = byId("sites", HTMLElement);
  section.hidden = false;
  section.append(
    element("div", { className: "pane" }, element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows))),
    ...note ? [remark(`Note: ${note}.`)] : [],
    remark("The timeline shows when the bytes that are still held were allocated. Its range does not narrow this table."),
  );
}
