// Tables of methods: their cells, and sorting by a click on a heading.

import { element, percent, countText } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => HTMLTableCellElement} cell
 * @property {(row: Row) => number | string} value numbers are sorted downwards at first, and texts upwards
 */

const ROWS_AT_A_TIME = 200;

/** @type {(samples: number, all: number) => HTMLTableCellElement} */
export function shareCell(samples, all) {
  const cell = element("td", { className: "figure share", title: countText(samples) }, samples > 0 ? percent(samples, all) : "");
  cell.style.setProperty("--share", percent(samples, all));
  return cell;
}

/** @type {(label: string, choose: () => void) => HTMLTableCellElement} */
export const methodCell = (label, choose) => element("td", {}, element("button", { onclick: choose }, label));

/** @template Row */
export class SortedTable {
  /** @type {Row[]} */
  #rows = [];
  #isReversed = false;
  #body = element("tbody", {});
  #more = element("button", { onclick: () => this.#extend() });
  /**
   * The rows are one stop for Tab, and the arrows move among them.
   * @type {HTMLButtonElement | null}
   */
  #current = null;
  #columns;
  #headings;
  #sortedBy;

  /**
   * @param {HTMLElement} parent
   * @param {Column<Row>[]} columns
   * @param {number} sortedBy
   */
  constructor(parent, columns, sortedBy) {
    this.#columns = columns;
    this.#sortedBy = sortedBy;
    this.#headings = columns.map(({ heading }, column) => {
      const onclick = () => {
        this.#isReversed = column === this.#sortedBy && !this.#isReversed;
        this.#sortedBy = column;
        this.show(this.#rows);
      };
      // The last column has the names.
      return element("th", { className: column < columns.length - 1 ? "figure" : "" }, element("button", { onclick }, heading));
    });
    this.#body.addEventListener("focusin", ({ target }) => {
      if (target instanceof HTMLButtonElement) this.#makeCurrent(target);
    });
    this.#body.onkeydown = (event) => {
      const row = this.#current?.closest("tr");
      const next = { ArrowUp: row?.previousElementSibling, ArrowDown: row?.nextElementSibling }[event.key];
      if (!next) return;
      event.preventDefault();
      next.querySelector("button")?.focus();
    };
    parent.append(element("table", {}, element("thead", {}, element("tr", {}, ...this.#headings)), this.#body), this.#more);
  }

  /** @param {Row[]} rows */
  show(rows) {
    const { value } = this.#columns[this.#sortedBy];
    const isAscending = (rows.length > 0 && typeof value(rows[0]) === "string") !== this.#isReversed;
    this.#rows = rows.sort((one, other) => (Number(value(one) > value(other)) - Number(value(one) < value(other))) * (isAscending ? 1 : -1));
    this.#headings.forEach((heading, column) =>
      heading.ariaSort = column !== this.#sortedBy ? null : isAscending ? "ascending" : "descending");
    this.#body.replaceChildren();
    this.#extend();
    this.#makeCurrent(this.#body.querySelector("button"));
  }

  focus() {
    this.#current?.focus();
  }

  /** @param {HTMLButtonElement | null} button */
  #makeCurrent(button) {
    if (this.#current) this.#current.tabIndex = -1;
    if (button) button.tabIndex = 0;
    this.#current = button;
  }

  #extend() {
    const next = this.#rows.slice(this.#body.rows.length, this.#body.rows.length + ROWS_AT_A_TIME);
    this.#body.append(...next.map((row) => element("tr", {}, ...this.#columns.map(({ cell }) => cell(row)))));
    for (const button of this.#body.querySelectorAll("button")) button.tabIndex = button === this.#current ? 0 : -1;
    const left = this.#rows.length - this.#body.rows.length;
    Object.assign(this.#more, { hidden: left === 0, textContent: `Show more of the other ${left.toLocaleString("en")}` });
  }
}
