// A person's buttons in the race: the spins, and passing the top on.

import { Button } from "kaos/buttons.js";
import { html, picture } from "kaos/dom.js";

const [FIRST_SPIN, PASS] = [1, 9];

/** @implements {Controls} */
export class RaceControls {
  /**
   * @param {RaceBoard} board
   * @param {number} seat
   * @param {Actions} actions
   */
  constructor(board, seat, actions) {
    this.seat = seat;
    this.actions = actions;
    const spins = board.spins.map(({ strength, clockwise, mean }, i) => {
      const action = FIRST_SPIN + i;
      const direction = clockwise ? "clockwise" : "counter-clockwise";
      const label = `Spin ${strength}, ${direction}. A ball scores ${mean} on average`;
      const name = html("span", direction, picture("turn"), strength);
      const average = html("span", "small", `average ${mean.toFixed(1)}`);
      const button = new Button("", `${action}`, () => this.follow(action), name, average);
      button.element.style.gridRow = clockwise ? "2" : "1";
      return button.set({ label }).element;
    });
    this.pass = new Button("", "P 9", () => this.follow(PASS), "Pass the top on");
    const attributes = { class: "buttons spins", role: "group", "aria-label": "spins" };
    this.element = html("div", "controls", html("div", attributes, ...spins), this.pass.element);
  }

  /**
   * @param {Frame<RacePosition>} frame
   * @param {Update} update
   */
  update({ position }, update) {
    this.element.hidden = !(update.kind === "choose" && update.waiting.includes(this.seat));
    const enabled = position.may_pass;
    this.pass.set({ enabled }, enabled ? "Pass the top on" : "All have passed, so you must spin");
  }

  /** @param {number} action */
  follow(action) {
    this.actions.select(action, []);
  }
}
