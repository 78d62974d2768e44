// How the page names the players. A seat's colour always comes with its number.

import { html } from "kaos/dom.js";

export const NOBODY = -1;

/** @param {number} seat */
export function disc(seat) {
  return html("span", `disc seat-${seat}`, String(seat));
}

export class Seats {
  /**
   * @param {string[]} names
   * @param {number | null} viewer The seat whose view is shown, or null for a spectator.
   */
  constructor(names, viewer) {
    this.names = names;
    this.viewer = viewer;
    this.all = [...names.keys()];
    /** @type {string[]} A word or two to show after each name, such as "away". */
    this.remarks = [];
  }

  /**
   * Return a seat's disc and name.
   * @param {number} seat
   */
  name(seat) {
    const name = this.names[seat];
    return html("span", { class: "player", title: name }, disc(seat), " ", html("bdi", "", name));
  }

  /**
   * Return a seat's disc, name and remark.
   * @param {number} seat
   */
  heading(seat) {
    const remark = this.remarks[seat];
    return html("span", "who", this.name(seat), remark && html("span", "remark", remark));
  }

  /**
   * Return an event's text, with a name in place of each placeholder such as `{3}`.
   * @param {string} text
   */
  sentence(text) {
    const parts = text.split(/\{(\d)\}/).map((part, i) => (i % 2 ? this.name(Number(part)) : part));
    return html("span", "", ...parts);
  }
}
