// The sites that still hold memory, with their growth and their ages.

import { NO_ZOOM, changeView } from "./address.js";
import { byId, element, remark } from "./dom.js";
import { methodCell } from "./table.js";
import { bytesText } from "./units.js";

/** @import { Data } from "./data.d.ts" */

/** @param {Data["held"]} held */
export function showSites(held) {
  const section = byId("sites", HTMLElement);
  section.hidden = !held?.sites.length;
  if (!held) return;
  const headings = ["bytes", "over time", "trend", "ages", "site, whichever range is chosen"].map((text, column) =>
    element("th", { className: column === 0 ? "figure" : "" }, text));
  const rows = held.sites.map(({ bytes, sparkline, verdict, ages, label, method }) => element("tr", {},
    element("td", { className: "figure" }, bytesText(bytes)),
    element("td", { className: "word code" }, element("span", { ariaHidden: "true" }, sparkline)),
    ...[verdict, ages].map((text) => element("td", { className: "word" }, text)),
    method ? methodCell(label, () => changeView({ ...NO_ZOOM, zoom: method, method })) : element("td", {}, label)));
  section.replaceChildren(
    element("div", { className: "pane", tabIndex: 0 }, element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows))),
    ...held.note ? [remark(`Note: ${held.note}.`)] : [],
  );
}
