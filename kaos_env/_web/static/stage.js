// The part of the page that shows a game: its header, its board and the events in words.

import { Button } from "kaos/buttons.js";
import { fill, html } from "kaos/dom.js";

/** A game's frames, shown at once or played event by event. */
export class Stage {
  /** @type {Frame | null} */
  frame = null;
  told = 0;
  /** How many times faster than normal `play` runs. */
  speed = 1;
  /** @type {(frame: Frame, told: number) => void} */
  onShow = () => {};
  onRules = () => {};
  /** The number of the current playback. Raising it ends that playback. */
  #playback = 0;

  /**
   * @param {View} view
   * @param {import("kaos/seats.js").Seats} seats
   * @param {Element[]} rules The content of the rules' dialog.
   */
  constructor(view, seats, rules) {
    this.view = view;
    this.seats = seats;
    this.round = html("h1");
    this.title = html("p");
    const close = new Button("primary", "", () => dialog.close(), "Close");
    const dialog = html("dialog", { "aria-label": "Rules" }, ...rules, close.element);
    dialog.addEventListener("close", () => open.element.blur());
    const showRules = () => {
      dialog.showModal();
      this.onRules();
    };
    const open = new Button("", "?", showRules, "Rules");
    const titles = html("div", "titles", this.round, this.title);
    this.header = html("header", "bar", view.emblem, titles, open.element, dialog);
    this.notice = html("p", "notice");
    this.board = html("main", "board", this.notice, view.element);
    this.caption = html("p", { class: "caption", "aria-live": "polite" });
  }

  /**
   * Show a frame as it stands after its first `told` events.
   * @param {Frame} frame
   */
  show(frame, told = frame.events.length) {
    for (const animation of this.board.getAnimations({ subtree: true })) animation.cancel();
    this.frame = frame;
    this.told = told;
    fill(this.round, `Round ${frame.round}`);
    fill(this.title, frame.title);
    fill(this.notice, frame.notice);
    this.view.show(frame, told);
    const headline = this.#headline(frame.events.slice(0, told));
    fill(this.caption, headline && this.seats.sentence(headline.text));
    this.onShow(frame, told);
  }

  /** Draw the current frame again, after a change to the seats. */
  redraw() {
    if (this.frame) this.view.show(this.frame, this.told);
  }

  /**
   * Return the event that matters most: the last one, or in a trading tick the viewer's own.
   * @param {GameEvent[]} events
   */
  #headline(events) {
    const isTick = events.some((event) => event.count);
    return events.findLast((event) =>
      isTick ? event.seat === this.seats.viewer || event.note : true,
    );
  }

  /** End any playback where it is. */
  stop() {
    this.#playback++;
  }

  /**
   * Play a frame's events in their order.
   * @param {Frame} frame
   * @param {number} rest How many seconds to stay on a frame whose events take no time.
   * @returns {Promise<boolean>} Whether the playback reached the end of the frame.
   */
  async play(frame, rest) {
    const playback = ++this.#playback;
    /** @param {number} seconds */
    const wait = async (seconds) => {
      await new Promise((resolve) => setTimeout(resolve, (1000 * seconds) / this.speed));
      return playback === this.#playback;
    };
    const timed = frame.events.filter((event) => event.seconds);
    for (const event of timed) {
      this.show(frame, frame.events.indexOf(event) + 1);
      this.view.animate(frame, event, (1000 * event.seconds) / this.speed);
      if (!(await wait(event.seconds))) return false;
    }
    this.show(frame);
    if (timed.length) return true;
    for (const event of frame.events) this.view.animate(frame, event, 600 / this.speed);
    return wait(rest);
  }
}

/**
 * Return the events as the items of a list.
 * @param {GameEvent[]} events
 * @param {import("kaos/seats.js").Seats} seats
 */
export function eventItems(events, seats) {
  return events.map((event) => html("li", `event ${event.kind}`, seats.sentence(event.text)));
}

/**
 * Return a game's title and rules.
 * @param {GameData} game
 * @param {string[]} notes Sentences in small print.
 */
export function rulesOf(game, notes) {
  return [
    html("h2", "", game.title),
    ...game.introduction.map((text) => html("p", "", text)),
    ...notes.map((text) => html("p", "small", text)),
  ];
}
