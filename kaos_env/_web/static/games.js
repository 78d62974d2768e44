// The scripts that belong to each game.

import { KaosControls } from "kaos/kaos-controls.js";
import { KaosView } from "kaos/kaos-view.js";
import { RaceControls } from "kaos/race-controls.js";
import { RaceView } from "kaos/race-view.js";

/**
 * @param {Board} board
 * @param {import("kaos/seats.js").Seats} seats
 * @returns {View}
 */
export function createView(board, seats) {
  return board.view === "kaos" ? new KaosView(board, seats) : new RaceView(board, seats);
}

/**
 * @param {Board} board
 * @param {import("kaos/seats.js").Seats} seats
 * @param {number} seat
 * @param {Actions} actions
 * @returns {Controls}
 */
export function createControls(board, seats, seat, actions) {
  return board.view === "kaos"
    ? new KaosControls(board, seats, seat, actions)
    : new RaceControls(board, seat, actions);
}
