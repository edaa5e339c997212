// Draws a call tree, hanging from its root, and follows the mouse and the keys over it.

import { NO_ZOOM, changeView } from "./address.js";
import { byId, clearedContext, element, onNewSizeOrTheme, themeColour } from "./dom.js";
import { depthOfInterest, framesIn, layOut } from "./graph_layout.js";
import { fitted } from "./labels.js";
import { zoomTo } from "./zoom.js";

/** @import { Branch } from "./call_tree.js" */
/** @import { Box } from "./graph_layout.js" */
/** @import { ZoomedTree } from "./zoom.js" */

/**
 * @typedef {object} GraphView
 * @property {(branch: Branch) => string} colour
 * @property {(branch: Branch, zoomed: Branch) => string} figures
 */

const ROW_HEIGHT = 17;
const MIN_LABEL_WIDTH = 24;
const LABEL_MARGIN = 3;
const LABEL_COLOUR = "#111";
const MATCH_COLOUR = "#ff66e0";
/** So many callers and callees are in view with a frame that is scrolled to. */
const ROWS_ABOVE = 3, ROWS_BELOW = 10;

export class FlameGraph {
  #frame = byId("graph", HTMLElement);
  #canvas = byId("graph-canvas", HTMLCanvasElement);
  #outline = byId("cursor", HTMLElement);
  /** @type {Box[][]} */
  #rows = [];
  /** @type {{view: GraphView, tree: ZoomedTree, matches: boolean[] | undefined} | undefined} */
  #shown;
  /**
   * The branch under the mouse, or where the keys have led.
   * @type {Branch | undefined}
   */
  #cursor;

  constructor() {
    this.#canvas.onmousemove = (event) => this.#point(this.#branchAt(event) ?? this.#shown?.tree.focus);
    this.#canvas.onmouseleave = () => this.#point(this.#shown?.tree.focus);
    this.#canvas.onclick = (event) => this.#zoom(this.#branchAt(event));
    this.#frame.onkeydown = (event) => this.#press(event);
    this.#frame.onscroll = () => this.#draw();
    byId("zoom-out", HTMLElement).onclick = () => changeView(NO_ZOOM);
    onNewSizeOrTheme(this.#frame, () => this.#layOut());
  }

  /** @type {(view: GraphView, tree: ZoomedTree, matches: boolean[] | undefined) => void} */
  show(view, tree, matches) {
    const isNewTree = tree !== this.#shown?.tree;
    this.#shown = { view, tree, matches };
    if (!isNewTree) return this.#draw();
    this.#cursor = tree.focus;
    Object.assign(byId("zoom-problem", HTMLOutputElement), { value: tree.problem, title: tree.problem });
    this.#layOut();
  }

  #focusTop() {
    return (this.#shown ? depthOfInterest(this.#shown.tree.focus) : 0) * ROW_HEIGHT;
  }

  /** Scrolls the graph so that there is room for what hangs under the frame of interest. */
  scrollToFocus() {
    const { scrollTop, clientHeight } = this.#frame, top = this.#focusTop();
    if (top < scrollTop || top > scrollTop + clientHeight / 3) this.#frame.scrollTop = top - ROWS_ABOVE * ROW_HEIGHT;
    this.#draw();
  }

  /** Scrolls the page too, if it must. */
  reveal() {
    const rowsBelow = Math.min(this.#rows.length - 1 - (this.#cursor?.depth ?? 0), ROWS_BELOW);
    const { top, bottom } = this.#outline.getBoundingClientRect();
    const [above, below] = [top - byId("readout", HTMLElement).offsetHeight, bottom + rowsBelow * ROW_HEIGHT - innerHeight];
    scrollBy(0, Math.min(above, Math.max(below, 0)));
  }

  /** @param {Branch | undefined} branch */
  #zoom(branch) {
    if (branch) changeView({ ...zoomTo(branch), ...branch.method >= 0 && { method: branch.label } });
  }

  /** @param {Branch | undefined} branch */
  #point(branch) {
    if (!branch || !this.#shown) return;
    this.#cursor = branch;
    const frame = this.#framesAt(branch.depth).find((it) => it.branch === branch);
    this.#outline.hidden = !frame;
    const [left, width, top, height] = [frame?.x, frame?.width, branch.depth * ROW_HEIGHT, ROW_HEIGHT].map((size) => `${size ?? 0}px`);
    Object.assign(this.#outline.style, { left: `min(${left}, 100% - 6px)`, width, top, height });
    const [name, figures] = [byId("frame-name", HTMLElement), byId("frame-figures", HTMLElement)];
    const text = this.#shown.view.figures(branch, this.#shown.tree.zoomed);
    // A screen reader would say it again.
    if (name.textContent === branch.label && figures.textContent === text) return;
    name.replaceChildren(element("bdi", { dir: "ltr" }, branch.label));
    figures.textContent = text;
  }

  /** @param {number} depth */
  #framesAt(depth) {
    return (this.#rows[depth] ?? []).flatMap(framesIn);
  }

  /** @param {MouseEvent} event */
  #branchAt({ offsetX, offsetY }) {
    const frames = this.#framesAt(Math.floor((offsetY + this.#frame.scrollTop) / ROW_HEIGHT));
    return frames.findLast(({ x, width }) => x <= offsetX && offsetX < x + Math.max(width, 1))?.branch;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const cursor = this.#cursor;
    if (!cursor || event.altKey || event.ctrlKey || event.metaKey) return;
    const [row, below] = [0, 1].map((step) => this.#framesAt(cursor.depth + step).map(({ branch }) => branch));
    /** @type {Record<string, Branch | undefined>} */
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: below.find(({ parent }) => parent === cursor),
      ArrowLeft: row[row.indexOf(cursor) - 1],
      ArrowRight: row[row.indexOf(cursor) + 1],
    };
    if (Object.hasOwn(moves, event.key)) {
      this.#point(moves[event.key]);
      this.#outline.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") this.#zoom(cursor);
    else if (event.key === "Escape") {
      changeView(NO_ZOOM);
      this.#point(this.#shown?.tree.focus);
      this.#outline.scrollIntoView({ block: "nearest" });
    } else return;
    event.preventDefault();
  }

  #layOut() {
    if (!this.#shown) return;
    this.#rows = layOut(this.#shown.tree.zoomed, this.#frame.clientWidth);
    const { clientHeight } = this.#frame, focusTop = this.#focusTop();
    // A deep frame of interest can be scrolled to the top however little hangs under it.
    const height = Math.max(this.#rows.length * ROW_HEIGHT, focusTop > clientHeight / 3 ? focusTop - ROWS_ABOVE * ROW_HEIGHT + clientHeight : 0);
    byId("graph-extent", HTMLElement).style.height = `${height}px`;
    // Browsers limit a canvas's height, so it shows only the rows that are scrolled to.
    this.#canvas.style.height = `${Math.min(clientHeight, height)}px`;
    this.#point(this.#cursor);
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { view, tree, matches } = this.#shown, context = clearedContext(this.#canvas), { scrollTop, clientHeight } = this.#frame;
    const first = Math.floor(scrollTop / ROW_HEIGHT), thinColour = themeColour("thin");
    /** @type {(text: string) => number} */
    const measure = (text) => context.measureText(text).width;
    this.#rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).forEach((row, place) => {
      const y = (first + place) * ROW_HEIGHT - scrollTop;
      /** @type {(colour: string, x: number, width: number) => void} */
      const fill = (colour, x, width) => {
        context.fillStyle = colour;
        context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
      };
      for (const box of row.filter(({ isThin }) => isThin)) {
        fill(thinColour, box.x, box.width);
        for (const { branch, x } of matches ? framesIn(box) : []) if (matches?.[branch.method]) fill(MATCH_COLOUR, x, 1);
      }
      for (const { branches: [branch], x, width } of row.filter(({ isThin }) => !isThin)) {
        fill(matches?.[branch.method] ? MATCH_COLOUR : view.colour(branch), x, width);
        // The callers of the zoom are not to scale.
        if (branch.depth < tree.zoomed.depth) fill("#fff7", x, width);
        if (width < MIN_LABEL_WIDTH) continue;
        context.fillStyle = LABEL_COLOUR;
        context.fillText(fitted(branch.label, width - 2 * LABEL_MARGIN, measure), x + LABEL_MARGIN, y + ROW_HEIGHT / 2);
      }
    });
  }
}
