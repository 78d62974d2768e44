// The table of the race: the track, the dish, and each seat's score and moves.

import { fill, html, picture, tag } from "kaos/dom.js";
import { moveTags, squareAfter } from "kaos/pawns.js";
import { Dish } from "kaos/race-dish.js";
import { Track } from "kaos/race-track.js";

const ORDINALS = ["1st", "2nd", "3rd", "4th", "5th", "6th"];

/** @implements {View} */
export class RaceView {
  /**
   * @param {RaceBoard} board
   * @param {import("kaos/seats.js").Seats} seats
   */
  constructor(board, seats) {
    this.seats = seats;
    this.track = new Track(board, seats.all);
    this.dish = new Dish(board, seats.all);
    this.list = html("div", "standings");
    this.emblem = html("div", "emblem", picture("top"));
    this.element = html("div", "race", this.track.element, this.dish.element, this.list);
  }

  /**
   * @param {Frame<RacePosition>} frame
   * @param {number} told
   */
  show(frame, told) {
    const { position } = frame;
    const squares = position.squares.map((end, seat) => squareAfter(frame, told, seat, end));
    const events = frame.events.slice(0, told);
    const latest = told < frame.events.length ? events.at(-1) : null;
    const hasScores = position.direction !== 0 && latest?.kind !== "spin";
    this.track.show(squares);
    this.dish.show(position);
    const order = frame.events.filter((e) => e.kind === "move").map((event) => event.seat);
    const rows = squares.map((square, seat) => {
      const kinds = events.filter((event) => event.seat === seat).map((event) => event.kind);
      const where = square > this.track.length ? "finished" : `on ${square}`;
      const news = html(
        "div",
        "news",
        hasScores && tag("", `scores ${position.scores[seat]}`),
        hasScores &&
          position.scores[seat] > 0 &&
          order.includes(seat) &&
          tag("", ORDINALS[order.indexOf(seat)]),
        ...moveTags(events, seat),
        kinds.includes("pass") && tag("", "passes"),
        kinds.includes("turn") && tag("call", "holds the top"),
        kinds.includes("win") && tag("win", "wins!"),
      );
      const name = html("div", "name", this.seats.heading(seat), html("span", "progress", where));
      const row = html("section", `row seat-${seat}`, name, news);
      row.classList.toggle("active", latest?.pawn === seat);
      row.classList.toggle("own", seat === this.seats.viewer);
      return row;
    });
    fill(this.list, ...rows);
  }

  /**
   * @param {Frame<RacePosition>} frame
   * @param {GameEvent} event
   * @param {number} milliseconds
   */
  animate(frame, event, milliseconds) {
    if (event.kind === "spin") this.dish.spin(frame.position, milliseconds);
    if (event.path.length) this.track.walk(event, milliseconds);
  }
}
