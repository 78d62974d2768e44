// A person's buttons in Kaos: the cards, the rivals' calls, the partners and the bonus.

import { Button } from "kaos/buttons.js";
import { fill, html, plural, tag } from "kaos/dom.js";
import { handCard, plainCard, spareSlots } from "kaos/kaos-cards.js";
import { disc } from "kaos/seats.js";

const CARD_KEYS = [..."ASDFGHJK"];
/** An action below this is an offer, with a bit for each slot. */
const NUM_OFFERS = 256;
/** The action that takes the bonus. Adding k gives the action that pushes rival k. */
const TAKE_BONUS = 271;

/** @implements {Controls} */
export class KaosControls {
  /** @type {SeatRow[]} */
  #rows = [];
  #turn = -1;
  #offer = 0;
  /** @type {number[]} */
  #refused = [];
  #canTrade = false;

  /**
   * @param {KaosBoard} board
   * @param {import("kaos/seats.js").Seats} seats
   * @param {number} seat
   * @param {Actions} actions
   */
  constructor(board, seats, seat, actions) {
    this.board = board;
    this.seats = seats;
    this.seat = seat;
    this.actions = actions;
    this.rivals = seats.all.filter((other) => other !== seat);
    this.cards = CARD_KEYS.map(
      (key, slot) => new Button("slot", key, () => this.#select(this.#offer ^ (1 << slot))),
    );
    this.calls = this.rivals.map((r) => new Button("answer", `${r}`, () => this.#answer(r)));
    this.partners = this.rivals.map((r) => new Button("", `Shift+${r}`, () => this.#toggle(r)));
    this.pushes = this.rivals.map((rival) => {
      const k = (rival - seat + seats.all.length) % seats.all.length;
      return new Button("", `${rival}`, () => actions.select(TAKE_BONUS + k, []));
    });
    this.bonus = new Button("primary", "B", () => actions.select(TAKE_BONUS, []));
    this.none = new Button("", "N", () => this.#select(0), "Clear");
    this.outlook = html("p", "outlook");
    const everyone = new Button("", "E", () => this.#select(this.#offer, []), "All");
    this.partnerRow = buttonRow("partners", [...this.partners, everyone]);
    this.partnerRow.hidden = true;
    this.showPartners = new Button("", "R", () => {
      this.partnerRow.hidden = !this.partnerRow.hidden;
      this.#drawTrading();
    });
    this.delay = html("p", "instruction", "This tick changes your partners. A new offer waits.");
    this.trading = html(
      "div",
      "trading",
      this.delay,
      html("div", "summary", this.outlook, this.none.element, this.showPartners.element),
      this.partnerRow,
      buttonRow("calls", this.calls),
      buttonRow("cards", this.cards),
    );
    this.choice = html("div", "choice", this.bonus.element, buttonRow("pushes", this.pushes));
    this.element = html("div", "controls", this.trading, this.choice);
  }

  /**
   * @param {Frame<KaosPosition>} frame
   * @param {Update} update
   */
  update({ position }, update) {
    this.#rows = position.rows;
    if (update.turn !== this.#turn) {
      [this.#turn, this.#offer, this.#refused] = [update.turn, update.action, update.refused];
    }
    const isWaitedFor = update.waiting.includes(this.seat);
    this.#canTrade = ["countdown", "tick", "confirm"].includes(update.kind);
    this.trading.hidden = position.revealed || update.kind === "lobby";
    this.choice.hidden = !(update.kind === "choose" && isWaitedFor);
    if (!this.trading.hidden) this.#drawTrading();
    if (!this.choice.hidden) this.#drawChoice();
  }

  /** @param {number} action */
  follow(action) {
    if (action >= TAKE_BONUS) this.actions.select(action, []);
    else if (action < NUM_OFFERS) this.#select(action);
    else this.actions.explain("Choose your partners with the button Partners.");
  }

  /**
   * @param {number} offer
   * @param {number[]} refused
   */
  #select(offer, refused = this.#refused) {
    [this.#offer, this.#refused] = [offer, refused];
    this.actions.select(offer, refused);
    this.#drawTrading();
  }

  /** @param {number} rival */
  #toggle(rival) {
    const isRefused = (/** @type {number} */ r) => this.#refused.includes(r) !== (r === rival);
    this.#select(this.#offer, this.rivals.filter(isRefused));
  }

  /**
   * Select as many spare cards as a rival has called.
   * @param {number} rival
   */
  #answer(rival) {
    const [count, spare] = [this.#rows[rival].offered.length, spareSlots(this.#rows[this.seat])];
    if (spare.length < count) {
      const problem = `That call needs ${plural(count, "card")}, and you can spare ${spare.length}.`;
      return this.actions.explain(`${problem} To give others, tap them yourself.`);
    }
    const offer = spare.slice(0, count).reduce((bits, slot) => bits | (1 << slot), 0);
    const stillRefused = this.#refused.filter((other) => other !== rival);
    this.#select(offer, stillRefused);
  }

  #drawTrading() {
    const [row, enabled] = [this.#rows[this.seat], this.#canTrade];
    const selected = CARD_KEYS.map((_, slot) => Boolean(this.#offer & (1 << slot)));
    const offered = selected.filter(Boolean).length;
    for (const [slot, pressed] of selected.entries()) {
      this.cards[slot].set({ enabled, pressed }, handCard(this.board, row, slot, pressed));
    }
    for (const [i, rival] of this.rivals.entries()) {
      const [count, accepted] = [this.#rows[rival].offered.length, !this.#refused.includes(rival)];
      const name = `${this.seats.names[rival]} in seat ${rival}`;
      const label = count ? `Answer the call of ${count} from ${name}` : `No call from ${name}`;
      const pressed = accepted && count > 0 && count === offered;
      const call = html("span", "count", count ? plural(count, "card") : "no call");
      this.calls[i].set({ enabled: enabled && count > 0, pressed, label }, disc(rival), call);
      const state = { enabled, pressed: accepted, label: `Swap with ${name}` };
      this.partners[i].set(state, disc(rival), accepted ? "yes" : "no");
    }
    const partners = `${this.rivals.length - this.#refused.length}/${this.rivals.length}`;
    const pressed = !this.partnerRow.hidden;
    this.showPartners.set({ pressed }, this.#refused.length ? `Partners ${partners}` : "Partners");
    this.delay.hidden = !enabled || `${this.#refused}` === `${row.refused}`;
    this.none.set({ enabled: enabled && offered > 0 });
    const collect = html("span", "collect", "Collect ", plainCard(this.board, row.picture));
    fill(this.outlook, collect, tag(row.outcome, `Now: ${row.outlook}`));
  }

  #drawChoice() {
    this.bonus.set({}, `Take the bonus: ${this.board.bonus} further`);
    for (const [i, rival] of this.rivals.entries()) {
      const label = `Push ${this.seats.names[rival]} in seat ${rival} ${this.board.push} back`;
      const square = html("span", "small", `on ${this.#rows[rival].progress}`);
      this.pushes[i].set({ label }, "Push", disc(rival), square);
    }
  }
}

/**
 * @param {string} name
 * @param {Button[]} buttons
 */
function buttonRow(name, buttons) {
  const attributes = { class: `buttons ${name}`, role: "group", "aria-label": name };
  return html("div", attributes, ...buttons.map((button) => button.element));
}
