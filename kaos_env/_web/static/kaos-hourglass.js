// The hourglass of Kaos.

import { fill, html, svg } from "kaos/dom.js";

const GLASS = "M10 8h40c0 22-17 25-17 32s17 10 17 32H10c0-22 17-25 17-32S10 30 10 8z";
const [NECK, BOTTOM, SAND_HEIGHT] = [40, 72, 27];

export class Hourglass {
  constructor() {
    this.upper = svg("rect", { class: "sand", width: 60 });
    this.doubtful = svg("rect", { class: "doubtful", width: 60 });
    this.lower = svg("rect", { class: "sand", width: 60 });
    this.stream = svg("path", { class: "stream", d: `M30 ${NECK}V${BOTTOM}` });
    this.label = html("b");
    const drawing = svg(
      "svg",
      { viewBox: "0 0 60 80", "aria-hidden": "true" },
      svg("clipPath", { id: "glass" }, svg("path", { d: GLASS })),
      svg("g", { "clip-path": "url(#glass)" }, this.upper, this.doubtful, this.lower, this.stream),
      svg("path", { class: "glass", d: GLASS }),
      svg("path", { class: "frame", d: "M7 5h46M7 75h46" }),
    );
    this.element = html("div", { class: "hourglass", role: "timer" }, drawing, this.label);
  }

  /**
   * @param {number} left The fraction of the round that is left.
   * @param {number} doubtful The fraction by which the round may end early.
   * @param {string} label
   */
  show(left, doubtful, label) {
    /** @param {number} fraction */
    const level = (fraction) => NECK - SAND_HEIGHT * Math.max(fraction, 0) ** 0.6;
    span(this.upper, level(left - doubtful), NECK);
    span(this.doubtful, level(left), level(left - doubtful));
    span(this.lower, BOTTOM - 0.7 * SAND_HEIGHT * (1 - left), BOTTOM);
    this.stream.style.opacity = left > 0 && left < 1 ? "1" : "0";
    this.element.classList.toggle("low", left > 0 && left - doubtful <= 0.2);
    if (this.label.textContent !== label) fill(this.label, label);
  }
}

/**
 * @param {Element} rectangle
 * @param {number} top
 * @param {number} bottom
 */
function span(rectangle, top, bottom) {
  rectangle.setAttribute("y", String(top));
  rectangle.setAttribute("height", String(bottom - top));
}
