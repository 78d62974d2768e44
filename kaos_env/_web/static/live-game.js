// One game as a person sees it, from the first frame to the last.

import { fill, html } from "kaos/dom.js";
import { createControls, createView } from "kaos/games.js";
import { eventItems, Stage } from "kaos/stage.js";

const LOG_LENGTH = 40;
/** How long the last tick of a round is shown before the reveal. */
const LAST_TICK_SECONDS = 0.9;

export class LiveGame {
  /** @type {Frame[]} The latest frames, of which the last ones may not have been shown yet. */
  #frames = [];
  /** @type {Update | null} */
  #update = null;

  /**
   * @param {Board} board
   * @param {import("kaos/seats.js").Seats} seats
   * @param {number} seat
   * @param {Element[]} rules
   * @param {Actions} actions
   */
  constructor(board, seats, seat, rules, actions) {
    this.seats = seats;
    this.stage = new Stage(createView(board, seats), seats, rules);
    this.controls = createControls(board, seats, seat, actions);
    this.log = html("ol", "events");
    this.side = html("aside", "side", html("h2", "", "What happened, latest first"), this.log);
    this.stage.onShow = (frame, told) => {
      this.#showLog(frame, told);
      if (this.#update) this.controls.update(frame, this.#update);
      // A phone cannot show all the hands of a reveal, so the page follows the moves.
      const isNewRound = frame.events.some((event) => event.kind === "round");
      const row = this.stage.board.querySelector(isNewRound ? ".kaos .own" : ".kaos .active");
      row?.scrollIntoView({ block: isNewRound ? "end" : "nearest" });
    };
  }

  /** @param {Update} update */
  update(update) {
    const frames = update.frames ?? [];
    const hasMovedOn = update.prompt !== this.#update?.prompt;
    const seatsChanged = `${update.away}` !== `${this.#update?.away}`;
    this.#update = update;
    this.#frames = [...this.#frames, ...frames].slice(-LOG_LENGTH);
    const last = this.#frames[this.#frames.length - 1];
    if (frames.length && !update.board) {
      this.#play(update.kind === "watch" ? frames : [last]);
    } else if (hasMovedOn) {
      this.stage.stop();
      this.stage.show(last);
    } else {
      if (seatsChanged) this.stage.redraw();
      this.controls.update(this.stage.frame ?? last, update);
    }
  }

  /** @param {Frame[]} frames */
  async #play(frames) {
    for (const frame of frames) {
      if (!(await this.stage.play(frame, LAST_TICK_SECONDS))) return;
    }
  }

  /**
   * List the events that have been told. Unanswered calls are left out, since the board shows them.
   * @param {Frame} frame
   * @param {number} told
   */
  #showLog(frame, told) {
    const earlier = this.#frames.slice(0, this.#frames.indexOf(frame));
    const events = [...earlier.flatMap((each) => each.events), ...frame.events.slice(0, told)];
    const listed = events.filter((event) => event.kind !== "call" && event.kind !== "turn");
    fill(this.log, ...eventItems(listed.slice(-LOG_LENGTH).reverse(), this.seats));
  }
}
