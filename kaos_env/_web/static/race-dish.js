// The dish of the race, with its pits, the top and the balls. Its data has y pointing up.

import { svg } from "kaos/dom.js";
import { animate } from "kaos/pawns.js";

/** The balls are drawn this much too large, so that their numbers can be read on a phone. */
const BALL_SCALE = 1.5;
const SWIRL_FRAMES = 24;

/** @param {Point} point */
function place([x, y]) {
  return { translate: `${x}px ${-y}px` };
}

/**
 * Return a circle with a label in it.
 * @param {string} classes
 * @param {number} radius
 * @param {string} label
 */
function labelled(classes, radius, label) {
  const text = svg("text", { "font-size": 1.5 * radius }, label);
  return svg("g", classes, svg("circle", { r: radius }), text);
}

export class Dish {
  /**
   * @param {RaceBoard} board
   * @param {number[]} seats
   */
  constructor(board, seats) {
    const [radius, top, ball, pit] = board.radii;
    this.start = board.start;
    const pits = board.pits.map(([centre, label]) => {
      const element = labelled("pit", pit, label);
      Object.assign(element.style, place(centre));
      return element;
    });
    this.top = svg("use", { href: "#top", x: -top, y: -top, width: 2 * top, height: 2 * top });
    const balls = seats.map((seat) => labelled(`ball seat-${seat}`, BALL_SCALE * ball, `${seat}`));
    /** The top, and then each ball. */
    this.pieces = [svg("g", "", this.top), ...balls];
    const reach = 1.12 * radius + BALL_SCALE * ball;
    const viewBox = [-reach, -reach, 2 * reach, 2 * reach].join(" ");
    const bowl = svg("circle", { class: "bowl", r: 1.04 * radius, "stroke-width": 0.08 * radius });
    const attributes = { class: "dish", viewBox, "aria-hidden": "true" };
    this.element = svg("svg", attributes, bowl, ...pits, ...this.pieces);
  }

  /** @param {RacePosition} position */
  show({ dish }) {
    for (const [i, piece] of this.pieces.entries()) Object.assign(piece.style, place(dish[i]));
  }

  /**
   * Animate a spin: along its simulated paths, or else in a swirl that ends at the same places.
   * @param {RacePosition} position
   * @param {number} duration
   */
  spin({ dish, motion, direction }, duration) {
    const timing = { duration, easing: motion.length ? "linear" : "ease-out" };
    for (const [i, piece] of this.pieces.entries()) {
      const path = motion.length
        ? motion.map((state) => state[i])
        : swirl(this.start[i], dish[i], direction);
      animate(piece, path.map(place), timing);
    }
    const turns = [{ rotate: "0turn" }, { rotate: `${-5 * direction}turn` }];
    animate(this.top, turns, { duration, easing: "ease-out" });
  }
}

/**
 * Return a spiral from one point to another, once or twice around the centre.
 * @param {Point} from
 * @param {Point} to
 * @param {number} direction
 * @returns {Point[]}
 */
function swirl(from, to, direction) {
  const [r0, r1] = [Math.hypot(...from), Math.hypot(...to)];
  const [a0, a1] = [Math.atan2(from[1], from[0]), Math.atan2(to[1], to[0])];
  const turn = ((a1 - a0 + 3 * Math.PI) % (2 * Math.PI)) - Math.PI + 2 * Math.PI * direction;
  return Array.from({ length: SWIRL_FRAMES + 1 }, (_, frame) => {
    const t = frame / SWIRL_FRAMES;
    const [radius, angle] = [r0 + (r1 - r0) * Math.sqrt(t), a0 + turn * t];
    return [radius * Math.cos(angle), radius * Math.sin(angle)];
  });
}
