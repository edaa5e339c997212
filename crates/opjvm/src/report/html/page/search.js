// The search: its share, and the steps from match to match, or from one of the program's own methods to the next.

import { changeView, currentView } from "./address.js";
import { byId, remembering } from "./dom.js";
import { grouped, percent } from "./units.js";
import { findBranches, zoomTo } from "./zoom.js";

/** @import { Profile } from "./profile.js" */
/** @import { SampleSelection } from "./selection.js" */
/** @import { ZoomedTree } from "./zoom.js" */

export class Search {
  #field = byId("search", HTMLInputElement);
  #find = remembering(findBranches);
  #matching = remembering(/** @type {(profile: Profile, text: string) => boolean[]} */ (profile, text) => profile.matching(text));
  #weights = remembering(/** @type {(selection: SampleSelection, matches: boolean[]) => number[]} */ (selection, matches) => selection.weightsWith(matches));
  #own = remembering(/** @param {Profile} profile */ (profile) => profile.data.functions.map(({ isOwn }) => isOwn));
  /** @type {{tree: ZoomedTree, matches: boolean[] | undefined, own: boolean[]} | undefined} */
  #shown;

  constructor() {
    this.#field.oninput = () => changeView({ search: this.#field.value }, { replaces: currentView().search !== "" });
    this.#field.onkeydown = ({ key, shiftKey }) => {
      if (key === "Enter") this.#step(this.#shown?.matches, shiftKey ? -1 : 1);
    };
    byId("previous-match", HTMLElement).onclick = () => this.#step(this.#shown?.matches, -1);
    byId("next-match", HTMLElement).onclick = () => this.#step(this.#shown?.matches, 1);
    byId("next-own", HTMLElement).onclick = () => this.#step(this.#shown?.own, 1);
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || (event.target instanceof HTMLInputElement && ["text", "search"].includes(event.target.type))) return;
      event.preventDefault();
      this.#field.select();
      this.#field.focus();
    });
  }

  /**
   * Returns whether each method matches, if anything is searched for.
   * @type {(selection: SampleSelection, tree: ZoomedTree, typed: string) => boolean[] | undefined}
   */
  show(selection, tree, typed) {
    const text = typed.trim(), output = byId("matched", HTMLOutputElement);
    if (this.#field.value !== typed) this.#field.value = typed;
    const matches = text ? this.#matching(selection.profile, text) : undefined;
    this.#shown = { tree, matches, own: this.#own(selection.profile) };
    byId("next-own", HTMLElement).hidden = !this.#shown.own.includes(true);
    output.value = "";
    if (!matches) return undefined;
    const weights = this.#weights(selection, matches);
    const shares = weights.map((weight, recording) => weight > 0 && weight < selection.totals[recording] / 2000 ? "under 0.1%" : percent(weight, selection.totals[recording]));
    output.value = weights.some(Boolean) ? `${shares.join(" → ")} matched${this.#position(tree, matches)}`
      : `No method ${matches.includes(true) ? "in this view " : ""}has “${text}” in its name`;
    return matches;
  }

  /**
   * Which of the matches is zoomed to, if one is.
   * @type {(tree: ZoomedTree, matches: boolean[]) => string}
   */
  #position({ root, zoomed }, matches) {
    if (!matches[zoomed.method]) return "";
    const { branches, areAll } = this.#find(root, matches), place = branches.indexOf(zoomed);
    return place < 0 ? "" : `, ${place + 1} of ${grouped(branches.length)}${areAll ? "" : " or more"}`;
  }

  /** @type {(isWanted: boolean[] | undefined, step: 1 | -1) => void} */
  #step(isWanted, step) {
    if (!this.#shown || !isWanted) return;
    const { branches } = this.#find(this.#shown.tree.root, isWanted), place = branches.indexOf(this.#shown.tree.zoomed);
    const next = branches.at((place < 0 && step < 0 ? -1 : place + step) % branches.length);
    if (next) changeView({ ...zoomTo(next), method: next.label }, { replaces: place >= 0 });
  }
}
