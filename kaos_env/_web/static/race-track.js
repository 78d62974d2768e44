// The track of the race, which winds from a start row down to a finish row.

import { html } from "kaos/dom.js";
import { pawn, walk } from "kaos/pawns.js";

const COLUMNS = 10;

export class Track {
  /**
   * @param {RaceBoard} board
   * @param {number[]} seats
   */
  constructor(board, seats) {
    this.length = board.track.length;
    this.rows = Math.ceil(this.length / COLUMNS) + 2;
    /** @type {Record<string, string>} */
    const effects = { G: `+${board.jump}`, R: `−${board.jump}`, B: "✕" };
    const squares = [...board.track].map((kind, i) => {
      const [row, column] = this.#cell(i + 1, 0);
      const square = html("span", `square kind-${kind}`, html("small", "", `${i + 1}`));
      square.append(effects[kind] ?? "");
      square.style.gridArea = `${row + 1} / ${column + 1}`;
      square.classList.toggle("bend", (i + 1) % COLUMNS === 0 || i + 1 === this.length);
      return square;
    });
    const finish = html("span", "line finish", html("b", "", "Finish"));
    finish.style.gridRow = `${this.rows}`;
    this.pawns = seats.map(pawn);
    const start = html("span", "line", html("b", "", "Start"));
    const attributes = { class: "track", "aria-hidden": "true" };
    this.element = html("div", attributes, start, ...squares, finish, ...this.pawns);
    this.element.style.aspectRatio = `${COLUMNS} / ${0.9 * this.rows}`;
  }

  /**
   * Return the row and the column of a square. At the start, each seat has its own column.
   * @param {number} square
   * @param {number} seat
   * @returns {[number, number]}
   */
  #cell(square, seat) {
    if (square === 0) return [0, seat];
    if (square > this.length) return [this.rows - 1, this.#cell(this.length, seat)[1]];
    const [row, along] = [Math.floor((square - 1) / COLUMNS), (square - 1) % COLUMNS];
    return [row + 1, row % 2 ? COLUMNS - 1 - along : along];
  }

  /**
   * @param {number} square
   * @param {number} seat
   */
  #place(square, seat) {
    const [row, column] = this.#cell(square, seat);
    const [x, y] = [(column + 0.6) / COLUMNS, (row + 0.5) / this.rows];
    return { left: `${100 * x}%`, top: `${100 * y}%` };
  }

  /** @param {number[]} squares Each seat's square. */
  show(squares) {
    for (const [seat, square] of squares.entries()) {
      Object.assign(this.pawns[seat].style, this.#place(square, seat));
    }
  }

  /**
   * @param {GameEvent} event
   * @param {number} milliseconds
   */
  walk({ pawn: seat, path }, milliseconds) {
    walk(this.pawns[seat], path, (square) => this.#place(square, seat), milliseconds);
  }
}
