// A replay's slider, with a mark for each round and for each event that the finder lists.

import { fill, html } from "kaos/dom.js";

/** Marks that are closer together than one part in this many are drawn as one. */
const RESOLUTION = 120;
const MAX_ROUND_NUMBERS = innerWidth < 700 ? 8 : 16;

export class Timeline {
  /**
   * @param {Frame[]} frames
   * @param {(index: number) => void} onSeek
   */
  constructor(frames, onSeek) {
    this.frames = frames;
    this.onSeek = onSeek;
    /** The index of each round's first frame. */
    this.rounds = [...frames.keys()].filter((i) => frames[i].round !== frames[i - 1]?.round);
    const range = { type: "range", min: 0, max: frames.length - 1, "aria-label": "Step" };
    this.slider = html("input", range);
    this.slider.addEventListener("input", () => onSeek(this.slider.valueAsNumber));
    this.events = html("div", { class: "marks event-marks", "aria-hidden": "true" });
    const every = Math.ceil(this.rounds.length / MAX_ROUND_NUMBERS);
    const marks = this.rounds
      .filter((_, i) => i % Math.ceil(this.rounds.length / RESOLUTION) === 0)
      .map((index, i, all) => {
        const isNumbered = i % Math.ceil((every * all.length) / this.rounds.length) === 0;
        const { round } = frames[index];
        return this.#mark(index, isNumbered ? `${round}` : "", `Round ${round}`);
      });
    const rounds = html("div", { class: "marks round-marks", "aria-hidden": "true" }, ...marks);
    this.element = html("div", "timeline", this.events, this.slider, rounds);
  }

  /**
   * @param {number} index
   * @param {string} label
   * @param {string} title
   */
  #mark(index, label, title) {
    const mark = html("span", { title }, label);
    mark.style.left = `${(100 * index) / Math.max(this.frames.length - 1, 1)}%`;
    mark.addEventListener("click", () => this.onSeek(index));
    return mark;
  }

  /** @param {import("kaos/finder.js").Found[]} found */
  markEvents(found) {
    const place = (/** @type {number} */ i) => Math.round((RESOLUTION * i) / this.frames.length);
    const byPlace = new Map(found.map((each) => [place(each.index), each]));
    const marks = [...byPlace.values()].map(({ index, event, symbol }) => {
      const mark = this.#mark(index, symbol, event.text.replace(/\{(\d)\}/g, "Player $1"));
      mark.className = `seat-${event.seat}`;
      return mark;
    });
    fill(this.events, ...marks);
  }

  /** @param {number} index */
  show(index) {
    const { round, step } = this.frames[index];
    this.slider.value = String(index);
    this.slider.setAttribute("aria-valuetext", `Round ${round}, step ${step}`);
  }
}
