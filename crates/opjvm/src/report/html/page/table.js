// Tables of methods: their cells, and sorting by a click on a heading.

import { changeView } from "./address.js";
import { element } from "./dom.js";
import { grouped, percent } from "./units.js";

/** @import { SampleSelection } from "./selection.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {string} [name] is the address's word for it, if that is not its heading
 * @property {number} [span] is the number of its cells, if there are several
 * @property {(row: Row) => HTMLElement[]} cells
 * @property {(row: Row) => number | string} value numbers are sorted downwards at first, and texts upwards
 */

const ROWS_AT_A_TIME = 200;

/** @type {(selection: SampleSelection, weight: number) => HTMLTableCellElement} */
export function shareCell({ profile, totals: [all] }, weight) {
  const cell = element("td", { className: "figure share", title: profile.amountText(weight) }, weight > 0 ? percent(weight, all) : "");
  cell.style.setProperty("--share", percent(weight, all));
  return cell;
}

/**
 * A share, and the same in the event's unit.
 * @type {(selection: SampleSelection, weight: number) => HTMLElement[]}
 */
export const amountCells = (selection, weight) =>
  [shareCell(selection, weight), element("td", { className: "figure faint" }, weight > 0 ? selection.profile.amountText(weight) : "")];

/** @type {(label: string, choose: () => void, after?: string) => HTMLTableCellElement} */
export const methodCell = (label, choose, after = "") => element("td", {}, element("button", { onclick: choose }, label), after);

/**
 * A button that shows more rows may go, so the focus moves to the first of those.
 * @param {HTMLElement} row
 */
function focusRow(row) {
  const target = row.querySelector("button") ?? Object.assign(row, { tabIndex: -1 });
  target.focus();
}

/**
 * A table of which only the first rows show, and the button that shows the rest.
 * @type {(properties: Partial<HTMLTableElement>, rows: HTMLElement[], shown: number) => HTMLElement[]}
 */
export function foldedTable(properties, rows, shown) {
  const body = element("tbody", {}, ...rows.slice(0, shown)), more = element("button", {}, `Show all ${grouped(rows.length)}`);
  more.onclick = () => {
    for (const row of rows.slice(shown)) body.append(row);
    focusRow(rows[shown]);
    more.remove();
  };
  return [element("table", properties, body), ...rows.length > shown ? [more] : []];
}

/** @template Row */
export class SortedTable {
  /** @type {Row[]} */
  #rows = [];
  #sort = "";
  #body = element("tbody", {});
  #more = element("button", { onclick: () => focusRow(this.#extend()[0]) });
  /**
   * The rows are one stop for Tab, and the arrows move among them.
   * @type {HTMLButtonElement | null}
   */
  #current = null;
  #pane;
  #columns;
  #headings;
  #defaultSort;

  /**
   * @param {HTMLElement} pane
   * @param {Column<Row>[]} columns
   * @param {string} defaultSort
   */
  constructor(pane, columns, defaultSort) {
    this.#pane = pane;
    this.#columns = columns.map((column) => ({ name: column.heading, ...column }));
    this.#defaultSort = defaultSort;
    this.#headings = this.#columns.map(({ heading, name, span = 1 }, column) => {
      const onclick = () => changeView({ sort: this.#sort === name ? `-${name}` : name });
      // The last column has the names.
      return element("th", { className: column < columns.length - 1 ? "figure" : "", colSpan: span }, element("button", { onclick }, heading));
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
    pane.replaceChildren(element("table", {}, element("thead", {}, element("tr", {}, ...this.#headings)), this.#body), this.#more);
  }

  /**
   * @param {Row[]} rows
   * @param {string} sort is a column's name, with a minus for the other order
   */
  show(rows, sort) {
    this.#sort = this.#columns.some(({ name }) => [name, `-${name}`].includes(sort)) ? sort : this.#defaultSort;
    const sortedBy = this.#columns.findIndex(({ name }) => name === this.#sort.replace(/^-/, "")), { value } = this.#columns[sortedBy];
    const isAscending = (rows.length > 0 && typeof value(rows[0]) === "string") !== this.#sort.startsWith("-");
    this.#rows = rows.toSorted((one, other) => (Number(value(one) > value(other)) - Number(value(one) < value(other))) * (isAscending ? 1 : -1));
    this.#headings.forEach((heading, column) => heading.ariaSort = column !== sortedBy ? null : isAscending ? "ascending" : "descending");
    this.#body.replaceChildren();
    this.#extend();
    this.#makeCurrent(this.#body.querySelector("button"));
    this.#pane.scrollTop = 0;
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

  /** Returns the new rows. */
  #extend() {
    const next = this.#rows.slice(this.#body.rows.length, this.#body.rows.length + ROWS_AT_A_TIME);
    const added = next.map((row) => element("tr", {}, ...this.#columns.flatMap(({ cells }) => cells(row))));
    for (const row of added) for (const button of row.querySelectorAll("button")) button.tabIndex = -1;
    this.#body.append(...added);
    const left = this.#rows.length - this.#body.rows.length;
    Object.assign(this.#more, { hidden: left === 0, textContent: `Show more of the other ${grouped(left)}` });
    return added;
  }
}
