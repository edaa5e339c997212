// The whole view is in the address, after the #. A control only changes the address, and the page is drawn from that.

/**
 * An empty one has its default. `docs/page.md` describes them.
 * @typedef {Record<typeof PARAMETERS[number], string>} View
 */

const PARAMETERS = /** @type {const} */ ([
  "event", "from", "to", "thread", "lanes", "heat", "idle", "jvm", "launchers", "split", "reversed", "widths",
  "group", "zoom", "reversedZoom", "search", "own", "sort", "method",
]);

/** @type {Partial<View>} */
export const NO_ZOOM = { group: "", zoom: "", reversedZoom: "" };

let showView = () => {};
let isPressed = false, isShowingDue = false;

export function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return /** @type {View} */ (Object.fromEntries(PARAMETERS.map((name) => [name, given.get(name) ?? ""])));
}

/**
 * @param {Partial<View>} changes
 * @param {object} [how]
 * @param {boolean} [how.replaces] Back passes over the view before it, as it should over each letter of a search
 * @param {boolean} [how.awaitsRelease] it may come of a press, whose click must find the page as it was
 */
export function changeView(changes, { replaces = false, awaitsRelease = false } = {}) {
  /** @type {(view: View) => string} */
  const hashOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
  const [old, hash] = [currentView(), { ...currentView(), ...changes }].map(hashOf);
  if (hash !== old) history[replaces ? "replaceState" : "pushState"](null, "", hash);
  isShowingDue = awaitsRelease && isPressed;
  if (!isShowingDue) showView();
}

/** @param {() => void} show */
export function onNewView(show) {
  showView = show;
  addEventListener("hashchange", show);
  addEventListener("pointerdown", () => isPressed = true, { capture: true });
  // The release of a press on a menu never reaches the page, so a key ends a press too.
  for (const type of ["pointerup", "pointercancel", "keydown"]) {
    addEventListener(type, () => {
      isPressed = false;
      setTimeout(() => isShowingDue && changeView({}));
    }, { capture: true });
  }
}
