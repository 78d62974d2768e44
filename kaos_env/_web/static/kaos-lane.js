// One lane of the Kaos board, with its pawn and its ring.

import { html, picture } from "kaos/dom.js";
import { pawn, walk } from "kaos/pawns.js";

/** A longer lane shows only this many squares, around the pawn. */
const MAX_VISIBLE = 16;

export class Lane {
  /**
   * @param {number[]} motifs The motif of each square.
   * @param {number} seat
   */
  constructor(motifs, seat) {
    this.length = motifs.length;
    this.visible = Math.min(this.length, MAX_VISIBLE);
    this.squares = motifs.map((m) => html("span", `square motif-${m}`, picture(`motif-${m}`)));
    this.pawn = pawn(seat);
    this.pawn.append(html("span", "ring"));
    const ring = html("span", "ring");
    this.strip = html("div", "strip", ...this.squares, ring, this.pawn);
    this.strip.style.width = `${(100 * this.length) / MAX_VISIBLE}%`;
    this.element = html("div", { class: "lane", role: "img" }, this.strip);
  }

  /** The progress of a pawn that is home. */
  get finish() {
    return 2 * this.length - 2;
  }

  /** @param {number} progress */
  #square(progress) {
    return Math.min(progress, this.finish - progress);
  }

  /** @param {number} progress */
  #place(progress) {
    return { left: `${(100 * (this.#square(progress) + 0.5)) / this.length}%` };
  }

  /** @param {number} progress */
  show(progress) {
    const [square, hasRing] = [this.#square(progress), progress >= this.length - 1];
    const first = Math.min(Math.max(square - MAX_VISIBLE / 2, 0), this.length - this.visible);
    this.strip.style.left = `${(-100 * first) / MAX_VISIBLE}%`;
    Object.assign(this.pawn.style, this.#place(progress));
    for (const [i, each] of this.squares.entries()) each.classList.toggle("here", i === square);
    this.element.classList.toggle("homeward", hasRing);
    const label = `${progress} of ${this.finish} squares, on the way ${hasRing ? "home" : "out"}`;
    this.element.setAttribute("aria-label", label);
  }

  /**
   * @param {number[]} path
   * @param {number} milliseconds
   */
  walk(path, milliseconds) {
    walk(this.pawn, path, (progress) => this.#place(progress), milliseconds);
  }
}
