// The findings, each of which leads to the view that shows it.

import { NO_ZOOM, changeView } from "./address.js";
import { byId, element } from "./dom.js";
import { SECOND } from "./units.js";

/** @import { View } from "./address.js" */
/** @import { Clock } from "./clock.js" */
/** @import { Finding } from "./data.d.ts" */

export class Findings {
  #entries;

  /**
   * @param {Finding[]} findings
   * @param {Clock | undefined} clock
   */
  constructor(findings, clock) {
    this.#entries = findings.map(({ kind, text, event, range, method }) => {
      const [from, to] = range && clock ? range.map((seconds) => clock.brief(seconds * SECOND)) : ["", ""];
      const shownBy = { event, from, to, zoom: method ?? "" };
      // Any other narrowing could hide it.
      const onclick = () => changeView({ ...NO_ZOOM, thread: "", reversed: "", search: "", idle: "", jvm: "", ...shownBy, method: method ?? "" });
      return { shownBy, button: element("button", { onclick }, element("b", {}, `${kind}: `), text) };
    });
    Object.assign(byId("findings", HTMLElement), { hidden: findings.length === 0 })
      .append(element("ul", {}, ...this.#entries.map(({ button }) => element("li", {}, button))));
  }

  /** @param {View} view */
  markCurrent({ event, from, to, zoom }) {
    for (const { shownBy, button } of this.#entries) {
      button.ariaCurrent = JSON.stringify(shownBy) === JSON.stringify({ event, from, to, zoom }) ? "true" : null;
    }
  }
}
