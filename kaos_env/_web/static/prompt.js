// The line that tells a person what the table is waiting for, with its clock, hints and buttons.

import { Button } from "kaos/buttons.js";
import { fill, html } from "kaos/dom.js";

const TRADING = ["countdown", "tick", "confirm"];

export class Prompt {
  /** @type {Update | null} */
  #update = null;
  #receivedAt = 0;
  #totalSeconds = 1;
  #hasHadHint = false;

  /**
   * @param {LiveData} data
   * @param {(message: Message) => void} send
   * @param {(action: number) => void} followHint
   */
  constructor(data, send, followHint) {
    this.data = data;
    this.text = html("span", { "aria-live": "polite" });
    this.seconds = html("b", "seconds");
    this.bar = html("div", "timer");
    this.go = new Button("primary", "Space Enter", () =>
      send({ type: "ready", prompt: this.#update?.prompt ?? 0 }),
    );
    this.pause = new Button("", "Space P", () =>
      send({ type: this.#update?.paused ? "resume" : "pause" }),
    );
    this.ask = new Button("", "T", () => send({ type: "hint" }), "Hint");
    this.use = new Button("", "U", () => followHint(this.#update?.hint?.action ?? 0), "Use it");
    this.hintText = html("span", { "aria-live": "polite" });
    this.hint = html("div", "hint", this.hintText, this.use.element);
    const buttons = [this.ask, this.pause, this.go].map((button) => button.element);
    this.instruction = html("p", "instruction", this.text, " ", this.seconds);
    this.words = html("div", "words");
    const line = html("div", "line", this.words, ...buttons);
    this.element = html("div", "prompt", this.bar, this.hint, line);
  }

  /** @param {Element} caption The element that tells the game's latest event. */
  setCaption(caption) {
    fill(this.words, caption, this.instruction);
  }

  /** The seconds that are left of the current wait. */
  get secondsLeft() {
    const passed = this.#update?.running ? (performance.now() - this.#receivedAt) / 1000 : 0;
    return Math.max((this.#update?.seconds ?? 0) - passed, 0);
  }

  /**
   * @param {Update} update
   * @param {import("kaos/seats.js").Seats} seats
   */
  update(update, seats) {
    const { kind, hint, paused } = update;
    const longest = update.prompt === this.#update?.prompt ? this.#totalSeconds : 0;
    this.#totalSeconds = Math.max(longest, update.seconds) || 1;
    [this.#update, this.#receivedAt] = [update, performance.now()];
    const isWaitedFor = update.waiting.includes(this.data.seat);
    const canDecide = TRADING.includes(kind) || (kind === "choose" && isWaitedFor);
    this.element.hidden = kind === "lobby";
    const text = seats.sentence(this.#describe(update, isWaitedFor));
    if (text.textContent !== this.text.textContent) fill(this.text, text);
    this.instruction.classList.toggle("routine", kind === "tick" && !paused);
    const label = kind === "watch" ? "Skip" : kind === "countdown" ? "Go" : "Send";
    this.go.set({ shown: kind !== "tick" && kind !== "choose", enabled: isWaitedFor }, label);
    this.go.element.classList.toggle("primary", kind !== "watch");
    const canPause = this.data.people.length === 1 && (kind === "tick" || paused);
    this.pause.set({ shown: canPause }, paused ? "Resume" : "Pause");
    this.ask.set({ shown: this.data.hints && canDecide, enabled: hint?.text !== "" });
    this.hint.hidden = !hint || !canDecide;
    const wait = this.#hasHadHint ? "" : " The first one can take a minute.";
    fill(this.hintText, hint && seats.sentence(hint.text || `Working out a hint…${wait}`));
    this.#hasHadHint ||= Boolean(hint?.text);
    this.use.set({ shown: typeof hint?.action === "number" });
    this.showClock();
  }

  showClock() {
    const { kind, running } = this.#update ?? {};
    const hasLimit = running && kind !== "watch";
    this.bar.style.scale = `${hasLimit ? this.secondsLeft / this.#totalSeconds : 0} 1`;
    const label = hasLimit && kind !== "tick" ? `${Math.ceil(this.secondsLeft)} s` : "";
    if (this.seconds.textContent !== label) fill(this.seconds, label);
  }

  /**
   * @param {Update} update
   * @param {boolean} isWaitedFor
   */
  #describe({ kind, paused, waiting, away }, isWaitedFor) {
    if (paused) return "The hourglass is stopped.";
    if (kind === "countdown") return "Pick cards to offer. Trading starts in";
    if (kind === "tick") return "Tap cards to offer them, or tap a call.";
    if (kind === "watch") return "";
    if (isWaitedFor)
      return kind === "choose" ? "Your turn: choose." : "Pick your offer, and send it.";
    const here = waiting.filter((seat) => !away.includes(seat));
    const awaited = here.length ? here : waiting;
    return `Waiting for ${awaited.map((seat) => `{${seat}}`).join(", ")}.`;
  }
}
