// Makes elements. Text only ever enters the page as text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(1)}%`;

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @type {(count: number) => string} */
export function bytesText(count) {
  const power = Math.floor(Math.log2(Math.max(count, 1)) / 10), value = count / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 99.95 ? 1 : 0)} ${BYTE_UNITS[power]}`;
}

/** @type {(count: number) => string} */
export let countText = (count) => `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}`;

/** From now on, the page's counts are bytes. */
export function countInBytes() {
  countText = bytesText;
}

/** @type {(text: string) => HTMLElement} */
export const remark = (text) => element("p", { className: "faint" }, text);

/** @type {(colour: string, text: string) => HTMLElement} */
export function legendEntry(colour, text) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.background = colour;
  return element("span", {}, swatch, text);
}

/** @type {(name: string) => string} */
export const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/**
 * Clears a canvas, and gives it a pixel for each of the screen's.
 * @type {(canvas: HTMLCanvasElement) => CanvasRenderingContext2D}
 */
export function clearedContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @type {(view: Element, redraw: () => void) => void} */
export function onNewSizeOrTheme(view, redraw) {
  new ResizeObserver(redraw).observe(view);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}
