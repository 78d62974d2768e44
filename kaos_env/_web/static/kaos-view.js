// The table of Kaos and Super Kaos: a row for each seat, with its lane, its cards and its news.

import { fill, html, plural, tag } from "kaos/dom.js";
import { handCard, plainCard } from "kaos/kaos-cards.js";
import { Hourglass } from "kaos/kaos-hourglass.js";
import { Lane } from "kaos/kaos-lane.js";
import { animate, moveTags, squareAfter } from "kaos/pawns.js";
import { disc } from "kaos/seats.js";

const HAND_SIZE = 8;

/** @implements {View} */
export class KaosView {
  #ticksLeft = 0;

  /**
   * @param {KaosBoard} board
   * @param {import("kaos/seats.js").Seats} seats
   */
  constructor(board, seats) {
    this.board = board;
    this.seats = seats;
    this.hourglass = new Hourglass();
    this.emblem = this.hourglass.element;
    this.rows = board.lanes.map((motifs, seat) => {
      const [name, news, hand] = ["name", "news", "hand"].map((classes) => html("div", classes));
      const lane = new Lane(motifs, seat);
      const element = html("section", `row seat-${seat}`, name, news, lane.element, hand);
      element.classList.toggle("own", seat === seats.viewer);
      return { element, name, news, lane, hand };
    });
    this.element = html("div", "kaos", ...this.rows.map((row) => row.element));
  }

  /**
   * @param {Frame<KaosPosition>} frame
   * @param {number} told
   */
  show(frame, told) {
    const { position } = frame;
    const events = [...frame.earlier, ...frame.events.slice(0, told)];
    const latest = told < frame.events.length ? frame.events[told - 1] : null;
    this.#ticksLeft = position.ticks_left;
    this.#showSand(position.ticks_left, String(position.ticks_left));
    this.element.classList.toggle("revealed", position.revealed);
    for (const [seat, row] of position.rows.entries()) {
      const { element, name, news, lane, hand } = this.rows[seat];
      const progress = squareAfter(frame, told, seat, row.progress);
      element.classList.toggle("active", latest?.pawn === seat || position.chooser === seat);
      element.classList.toggle("hidden-hand", !row.cards);
      const distance = html("span", "progress", `${progress}/${lane.finish}`);
      const mover = position.first_mover === seat && html("span", "remark", "moves first");
      fill(name, this.seats.heading(seat), distance, mover);
      fill(news, ...this.#news(row, seat, events));
      lane.show(progress);
      fill(hand, ...Array.from({ length: HAND_SIZE }, (_, slot) => this.#card(row, slot)));
    }
  }

  /**
   * @param {SeatRow} row
   * @param {number} slot
   */
  #card(row, slot) {
    if (row.cards) return handCard(this.board, row, slot, row.offered.includes(slot));
    const card = plainCard(this.board, null);
    card.classList.toggle("offered", row.offered.includes(slot));
    return card;
  }

  /**
   * Return the labels that say what has just happened to a seat.
   * @param {SeatRow} row
   * @param {number} seat
   * @param {GameEvent[]} events
   */
  #news(row, seat, events) {
    const own = events.filter((event) => event.seat === seat);
    const swap = events.find((e) => e.kind === "swap" && (e.seat === seat || e.other === seat));
    return [
      swap && this.#swapTag(swap, seat),
      row.offered.length > 0 && tag("call", `calls ${row.offered.length}`),
      ...own.filter((e) => e.note && !e.path.length).map((e) => tag(e.kind, e.note)),
      ...moveTags(events, seat),
      own.some((event) => event.kind === "win") && tag("win", "wins!"),
      row.refused.length > 0 && tag("", "refuses ", ...row.refused.map(disc)),
      row.outlook && tag(`outlook ${row.outcome}`, `now: ${row.outlook}`),
    ];
  }

  /**
   * @param {GameEvent} swap
   * @param {number} seat
   */
  #swapTag(swap, seat) {
    const [partner, gave] = swap.seat === seat ? [swap.other, swap.gave] : [swap.seat, swap.got];
    if (!gave.length)
      return tag("swap", `swaps ${plural(swap.count, "card")} with `, disc(partner));
    const cards = gave.map((motif) => plainCard(this.board, motif));
    return tag("swap", "gives ", ...cards, " to ", disc(partner));
  }

  /**
   * @param {Frame} _frame
   * @param {GameEvent} event
   * @param {number} milliseconds
   */
  animate(_frame, event, milliseconds) {
    if (event.path.length) this.rows[event.pawn].lane.walk(event.path, milliseconds);
    if (event.kind === "swap") {
      this.#fly(event.seat, event.other, event.count, milliseconds);
      this.#fly(event.other, event.seat, event.count, milliseconds);
    }
    if (event.kind === "reveal" || event.kind === "redeal") {
      for (const card of this.element.querySelectorAll(".hand .card")) {
        animate(card, [{ scale: "0 1" }, { scale: "1 1" }], Math.min(milliseconds, 350));
      }
    }
  }

  /**
   * Let some cards fly, face down, from one seat's row to another's.
   * @param {number} from
   * @param {number} to
   * @param {number} count
   * @param {number} duration
   */
  #fly(from, to, count, duration) {
    const cards = Array.from({ length: count }, () => plainCard(this.board, null));
    const flight = html("span", "flight", ...cards);
    // The next `show` removes the flight, together with the rest of the row's news.
    this.rows[to].news.append(flight);
    const distance = this.rows[from].element.offsetTop - this.rows[to].element.offsetTop;
    const keyframes = [
      { opacity: 1, translate: `0 ${distance}px` },
      { opacity: 1, translate: `${Math.sign(distance) * 24}px ${distance / 2}px` },
      { opacity: 0.4, translate: "0 0" },
    ];
    animate(flight, keyframes, { duration, easing: "ease-in-out" });
  }

  /** @param {number} secondsLeft */
  showClock(secondsLeft) {
    const tickSeconds = this.board.seconds / this.board.ticks;
    const ticks = Math.max(this.#ticksLeft - 1 + Math.min(secondsLeft / tickSeconds, 1), 0);
    const [least, most] = [Math.max(ticks - this.board.spread, 0), ticks].map((each) =>
      Math.max(Math.ceil(each * tickSeconds - 0.001), 0),
    );
    this.#showSand(ticks, least === most ? `${most} s` : `${least}–${most} s`);
  }

  /**
   * @param {number} ticks
   * @param {string} label
   */
  #showSand(ticks, label) {
    this.hourglass.show(ticks / this.board.ticks, this.board.spread / this.board.ticks, label);
  }
}
