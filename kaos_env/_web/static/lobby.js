// What a person sees before and between games: the result, who is ready, and their own name.

import { Button } from "kaos/buttons.js";
import { fill, html, tag } from "kaos/dom.js";

export class Lobby {
  #prompt = 0;

  /**
   * @param {LiveData} data
   * @param {(message: Message) => void} send
   */
  constructor(data, send) {
    this.data = data;
    this.name = html("input", { type: "text", maxlength: data.maxName, autocomplete: "nickname" });
    this.nameField = html("label", "", "Your name", this.name);
    this.ready = new Button("primary", "Enter", () => {
      this.name.blur();
      // The limit on the length can cut a character in half, which the server would refuse.
      const name = this.name.value.replace(/\p{Surrogate}/gu, "");
      send({ type: "ready", prompt: this.#prompt, name });
    });
    this.name.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.ready.element.click();
    });
    this.start = new Button("", "", () => send({ type: "start" }), "Start without them");
    const link = { class: "button", href: `${location.pathname}/replay`, target: "_blank" };
    this.study = html("a", link, "Study this game");
    this.result = html("div", "result");
    this.people = html("ul", "people");
    const buttons = [this.nameField, this.ready.element, this.start.element, this.study];
    this.element = html("div", "lobby", this.result, this.people, html("div", "go", ...buttons));
  }

  /**
   * @param {Update} update
   * @param {import("kaos/seats.js").Seats} seats
   */
  update({ kind, prompt, waiting, away, result }, seats) {
    this.element.hidden = kind !== "lobby";
    const { seat, people } = this.data;
    const isReady = !waiting.includes(seat);
    this.#prompt = prompt;
    this.name.placeholder = seats.names[seat];
    this.nameField.hidden = isReady || (result !== null && people.length === 1);
    const invitation = result ? "Play again" : people.length > 1 ? "I am ready" : "Start";
    this.ready.set({ enabled: !isReady }, isReady ? "Waiting for the others…" : invitation);
    this.start.set({ shown: isReady && waiting.every((other) => away.includes(other)) });
    this.study.hidden = !result;
    fill(this.result, ...(result ? this.#describe(result, seats) : []));
    const items = people.map((other) => {
      const state = away.includes(other) ? "not here" : waiting.includes(other) ? "not ready" : "";
      return html("li", "", seats.name(other), state ? tag("", state) : tag("good", "ready"));
    });
    fill(this.people, ...(people.length > 1 ? items : []));
  }

  /**
   * @param {NonNullable<Update["result"]>} result
   * @param {import("kaos/seats.js").Seats} seats
   */
  #describe({ winner, seed, saved }, seats) {
    const verdict = winner === this.data.seat ? "You win!" : `{${winner}} wins!`;
    const file = saved ? "The replay is saved." : "The replay could not be saved.";
    return [
      html("h2", "", seats.sentence(winner === null ? "Nobody wins." : verdict)),
      html("p", "small", `${file} Seed: ${seed}`),
    ];
  }
}
