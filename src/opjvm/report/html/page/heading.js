// Says what was recorded, and what is missing from it.

import { byId, element, remark } from "./dom.js";

/** @import { Data, Run } from "./data.d.ts" */

/** @param {Data} data */
export function showHeading({ runs, notes }) {
  const prefixes = runs.length > 1 ? ["Before: ", "After: "] : [""];
  document.title = `${runs.length > 1 ? "opjvm diff" : "opjvm"}: ${runs[0].command}`;
  byId("heading", HTMLElement).append(
    ...runs.flatMap((run, number) => [
      element("h1", {}, prefixes[number] + run.command),
      remark(factsOf(run)),
      ...run.warnings.map(warningLine),
    ]),
    ...notes.map(warningLine),
  );
}

/** @type {(text: string) => HTMLElement} */
const warningLine = (text) => element("p", { className: "warning" }, `Warning: ${text}`);

/** @type {(run: Run) => string} */
const factsOf = ({ summary, event, lostPercent, incompletePercent }) => [
  summary,
  `event: ${event ?? "not recorded"}`,
  `lost: ${lostPercent === null ? "not recorded" : `${lostPercent.toFixed(1)}%`}`,
  `incomplete: ${incompletePercent.toFixed(1)}%`,
].join(" · ");
