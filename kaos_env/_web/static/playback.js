// A replay's place among its frames, and the buttons that move it.

import { Button } from "kaos/buttons.js";
import { fill, html, picture } from "kaos/dom.js";
import { Timeline } from "kaos/timeline.js";

const [SLOWEST, FASTEST] = [1 / 8, 16];
const TICK_SECONDS = 1;

export class Playback {
  index = 0;
  #isPlaying = false;

  /**
   * @param {Frame[]} frames
   * @param {import("kaos/stage.js").Stage} stage
   * @param {number} length The number of steps in the whole game.
   */
  constructor(frames, stage, length) {
    this.frames = frames;
    this.stage = stage;
    this.length = length;
    this.timeline = new Timeline(frames, (index) => this.seek(index));
    const { rounds } = this.timeline;
    const end = frames.length - 1;
    this.toggle = new Button("primary", "Space", () =>
      this.#isPlaying ? this.seek(this.index) : this.#play(),
    );
    /** @type {(label: string, keys: string, icon: string, target: () => number) => Element} */
    const jump = (label, keys, icon, target) => {
      const button = new Button(icon, keys, () => this.seek(target()), picture(icon.split(" ")[0]));
      button.element.title = label;
      return button.set({ label }).element;
    };
    const roundBefore = () => rounds.findLast((index) => index < this.index) ?? 0;
    const roundAfter = () => rounds.find((index) => index > this.index) ?? end;
    const moves = html(
      "div",
      "buttons moves",
      jump("Start", "Home", "end mirrored", () => 0),
      jump("Previous round", "PageUp", "skip mirrored", roundBefore),
      jump("Back", "ArrowLeft", "step mirrored", () => this.index - 1),
      this.toggle.element,
      jump("Forward", "ArrowRight", "step", () => this.index + 1),
      jump("Next round", "PageDown", "skip", roundAfter),
      jump("End", "End", "end", () => end),
    );
    this.place = html("span", "place");
    this.speed = html("span", "speed");
    this.slower = new Button("", "-", () => this.setSpeed(stage.speed / 2), "−");
    this.faster = new Button("", "+ =", () => this.setSpeed(stage.speed * 2), "+");
    const speed = [this.slower.element, this.speed, this.faster.element];
    const rest = html("div", "transport", moves, html("div", "pace", this.place, ...speed));
    this.element = html("div", "playback", this.timeline.element, rest);
  }

  /** @param {number} speed */
  setSpeed(speed) {
    this.stage.speed = Math.min(Math.max(speed, SLOWEST), FASTEST);
    fill(this.speed, `${this.stage.speed}×`);
    this.slower.set({ label: "Slower" });
    this.faster.set({ label: "Faster" });
  }

  /**
   * Stop playing, and show a whole frame.
   * @param {number} index
   */
  seek(index) {
    this.stage.stop();
    this.#moveTo(Math.min(Math.max(index, 0), this.frames.length - 1), false);
    this.stage.show(this.frames[this.index]);
  }

  async #play() {
    const first = this.index === this.frames.length - 1 ? 0 : this.index + 1;
    for (let index = first; index < this.frames.length; index++) {
      this.#moveTo(index, true);
      if (!(await this.stage.play(this.frames[index], TICK_SECONDS))) return;
    }
    this.seek(this.index);
  }

  /**
   * @param {number} index
   * @param {boolean} isPlaying
   */
  #moveTo(index, isPlaying) {
    [this.index, this.#isPlaying] = [index, isPlaying];
    this.timeline.show(index);
    fill(this.place, `Step ${this.frames[index].step} of ${this.length}`);
    this.toggle.set({ label: isPlaying ? "Pause" : "Play" }, picture(isPlaying ? "pause" : "play"));
  }
}
