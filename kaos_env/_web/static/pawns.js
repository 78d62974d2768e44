// Where the pawns stand while a frame's events are told, and how they move.

import { html, picture, tag } from "kaos/dom.js";

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const MILLISECONDS_PER_SQUARE = 170;

/** @typedef {{left: string, top?: string}} Place */

/**
 * Animate an element, unless the user prefers reduced motion.
 * @param {Element} element
 * @param {Keyframe[]} keyframes
 * @param {number | KeyframeAnimationOptions} timing
 */
export function animate(element, keyframes, timing) {
  if (!reducedMotion.matches) element.animate(keyframes, timing);
}

/** @param {number} seat */
export function pawn(seat) {
  const attributes = { class: `pawn seat-${seat}`, "aria-hidden": "true" };
  return html("span", attributes, picture("pawn"), html("b", "", String(seat)));
}

/**
 * Return where a seat's pawn stands after a frame's first `told` events.
 * @param {Frame} frame
 * @param {number} told
 * @param {number} seat
 * @param {number} end Where it stands after all of them.
 */
export function squareAfter(frame, told, seat, end) {
  return frame.events.slice(told).find((event) => event.pawn === seat)?.path[0] ?? end;
}

/**
 * Let a pawn walk along a path, square by square.
 * @param {Element} element
 * @param {number[]} path
 * @param {(square: number) => Place} place
 * @param {number} milliseconds The time that the event is shown for.
 */
export function walk(element, path, place, milliseconds) {
  const squares = path.slice(0, 1);
  for (const goal of path) {
    for (let at = squares[squares.length - 1]; at !== goal; squares.push(at)) {
      at += Math.sign(goal - at);
    }
  }
  const duration = Math.min(0.8 * milliseconds, squares.length * MILLISECONDS_PER_SQUARE);
  animate(element, squares.map(place), duration);
}

/**
 * Return a label for each move that a seat's pawn has made, with the squares that it really went.
 * @param {GameEvent[]} events
 * @param {number} seat
 */
export function moveTags(events, seat) {
  return events
    .filter((event) => event.pawn === seat)
    .map(({ path, note }) => {
      const [start, end] = [path[0], path[path.length - 1]];
      const tone = end > start ? "good" : end < start || note ? "bad" : "";
      const move = start === end ? `stays on ${start}` : `${start} → ${end}`;
      return tag(`move ${tone}`, note ? `${note}: ${move}` : move);
    });
}
