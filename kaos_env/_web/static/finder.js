// A replay's list of events, which can be filtered by kind and by seat.

import { Button } from "kaos/buttons.js";
import { fill, html } from "kaos/dom.js";
import { disc } from "kaos/seats.js";

/** @typedef {{index: number, event: GameEvent, symbol: string}} Found `index` is its frame's. */

/** @type {Record<string, string>} The symbol of each kind of event, in the list and on the slider. */
const SYMBOLS = { dump: "▼", failed_dump: "▽", penalty: "✕", bonus: "★", bump: "◆", pass: "»" };
/** Kinds that are so common that they are listed only on request, if there are others. */
const COMMON = ["swap", "spin", "pass"];
/** Kinds that a seat's view has only for that seat. */
const SECRET = ["dump", "failed_dump"];
const PAGE_LENGTH = 100;

export class Finder {
  /** @type {number | null} */
  #seat = null;
  #listed = PAGE_LENGTH;

  /**
   * @param {Frame[]} frames
   * @param {Findable} findable
   * @param {import("kaos/seats.js").Seats} seats
   * @param {(found: Found) => void} onPick
   * @param {(found: Found[]) => void} onFilter
   */
  constructor(frames, findable, seats, onPick, onFilter) {
    this.frames = frames;
    this.seats = seats;
    this.onPick = onPick;
    this.onFilter = onFilter;
    const groups = Object.entries(findable);
    this.filters = groups.map(([name, kinds]) => {
      const symbol = SYMBOLS[kinds[0]] ?? "•";
      const found = frames.flatMap(({ events }, index) =>
        events.filter((e) => kinds.includes(e.kind)).map((event) => ({ index, event, symbol })),
      );
      const button = new Button("", "", () => {
        filter.isOn = !filter.isOn;
        this.#refresh();
      });
      const isOn = groups.length === 1 || !COMMON.includes(kinds[0]);
      const isSecret = seats.viewer !== null && SECRET.includes(kinds[0]);
      const filter = { name, symbol, found, button, isOn, isSecret };
      return filter;
    });
    this.seatButtons = [null, ...seats.all].map((seat) => {
      const choose = () => {
        this.#seat = seat;
        this.#refresh();
      };
      return { seat, button: new Button("", "", choose, seat === null ? "All" : disc(seat)) };
    });
    this.list = html("ol", "found");
    this.more = new Button("", "", () => this.#refresh(this.#listed + PAGE_LENGTH), "Show more");
    this.element = html(
      "section",
      "finder",
      html("h2", "", "Find an event"),
      html("div", "filters", ...this.filters.map(({ button }) => button.element)),
      html("div", "filters", ...this.seatButtons.map(({ button }) => button.element)),
      this.list,
    );
    this.#refresh();
  }

  #refresh(listed = PAGE_LENGTH) {
    this.#listed = listed;
    /** @param {Found} found */
    const involvesSeat = ({ event }) =>
      [null, event.seat, event.kind !== "push" && event.other].includes(this.#seat);
    const { viewer } = this.seats;
    const matches = this.filters.flatMap(({ name, symbol, found, button, isOn, isSecret }) => {
      const own = found.filter(involvesSeat);
      const partial = this.#seat === null ? `${own.length} of seat ${viewer}` : "hidden";
      const count = isSecret && this.#seat !== viewer ? partial : own.length;
      button.set({ pressed: isOn }, `${symbol} ${name}: ${count}`);
      return isOn ? own : [];
    });
    matches.sort((a, b) => a.index - b.index);
    for (const { seat, button } of this.seatButtons) {
      const label = seat === null ? "All seats" : `Only seat ${seat}`;
      button.set({ pressed: seat === this.#seat, label });
    }
    fill(
      this.list,
      ...matches.slice(0, listed).map((found) => this.#item(found)),
      matches.length > listed && html("li", "", this.more.element),
      !matches.length && html("li", "small", "There is no such event to show."),
    );
    this.onFilter(matches);
  }

  /** @param {Found} found */
  #item(found) {
    const { round, step } = this.frames[found.index];
    const when = html("span", "small", `${found.symbol} Round ${round}, step ${step}`);
    const text = this.seats.sentence(found.event.text);
    return html("li", "", new Button("", "", () => this.onPick(found), when, text).element);
  }
}
