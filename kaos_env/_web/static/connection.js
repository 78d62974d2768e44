// The WebSocket to the table, which connects again by itself after a break.

const [REPLACED, TABLE_CLOSED] = [4000, 4001];
const [FIRST_DELAY, LONGEST_DELAY] = [400, 4000];

/**
 * @typedef {object} Listener
 * @property {(update: Update) => void} onUpdate
 * @property {(reason: string) => void} onRefusal
 * @property {(text: string, canReturn: boolean) => void} onBreak
 *   Told why there is no connection, and whether the person can take the seat back with `connect`.
 */

export class Connection {
  /** @type {WebSocket | null} */
  #socket = null;
  #delay = FIRST_DELAY;

  /** @param {Listener} listener */
  constructor(listener) {
    this.listener = listener;
  }

  connect() {
    const address = `${location.origin.replace("http", "ws")}${location.pathname}/socket`;
    this.#socket = new WebSocket(address);
    this.#socket.onmessage = ({ data }) => {
      this.#delay = FIRST_DELAY;
      const message = JSON.parse(data);
      if (message.type === "refused") this.listener.onRefusal(message.reason);
      else this.listener.onUpdate(message);
    };
    this.#socket.onclose = ({ code, reason }) => {
      if (code === REPLACED || code === TABLE_CLOSED) {
        return this.listener.onBreak(reason, code === REPLACED);
      }
      const cause = reason ? ` (${reason})` : "";
      this.listener.onBreak(`The connection was lost${cause}. Connecting again…`, false);
      setTimeout(() => this.connect(), this.#delay);
      this.#delay = Math.min(2 * this.#delay, LONGEST_DELAY);
    };
  }

  /** @param {Message} message */
  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}
