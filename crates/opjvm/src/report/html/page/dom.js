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

/**
 * A function that does its work again only if an argument has changed, so that what has the focus is left alone.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} work
 * @returns {(...given: Arguments) => Result}
 */
export function remembering(work) {
  /** @type {{given: Arguments, result: Result} | undefined} */
  let last;
  return (...given) => {
    if (!last || last.given.some((it, place) => it !== given[place])) last = { given, result: work(...given) };
    return last.result;
  };
}

/** The first click of a double click may move the page, so the second counts only on the same control. */
export function ignoreStrayDoubleClicks() {
  /** @type {EventTarget | null} */
  let clicked = null;
  addEventListener("click", (event) => {
    // A label passes its click on to its control.
    const target = event.target instanceof Element ? event.target.closest("label") ?? event.target : null;
    if (event.detail === 1) clicked = target;
    if (event.detail < 2 || (target === clicked && !(target instanceof HTMLCanvasElement))) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
