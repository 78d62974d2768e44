// The page of a seat at `kaos play`.

import { Button } from "kaos/buttons.js";
import { Connection } from "kaos/connection.js";
import { fill, html, pageData } from "kaos/dom.js";
import { LiveGame } from "kaos/live-game.js";
import { Lobby } from "kaos/lobby.js";
import { Prompt } from "kaos/prompt.js";
import { Seats } from "kaos/seats.js";
import { rulesOf } from "kaos/stage.js";

const CLOCK_MILLISECONDS = 50;
const TOAST_MILLISECONDS = 3500;

/** @type {LiveData} */
const data = pageData();
const timeLimits =
  "The game goes on while you are away. If you keep other people waiting, a default is played " +
  `for you after ${data.choiceSeconds} seconds, or after ${data.awaySeconds} if you are away.`;
const notes = data.people.length > 1 ? [...data.notes, timeLimits] : data.notes;

/** @type {LiveGame | null} */
let game = null;
/** @type {Update | null} The last update, or null while there is no connection. */
let latest = null;
let toastTimer = 0;

const connection = new Connection({ onUpdate, onRefusal, onBreak });
const send = (/** @type {Message} */ message) => connection.send(message);
const lobby = new Lobby(data, send);
const prompt = new Prompt(data, send, (action) => game?.controls.follow(action));
const toast = html("p", { class: "toast", role: "status" });
const takeBack = new Button("", "", () => connection.connect(), "Play here");
const banner = html("div", { class: "banner", role: "alert" }, "Connecting…");
const dock = html("footer", "dock");
const company = html("p", "company");
const welcome = html("main", "welcome", ...rulesOf(data, notes), company);
const screen = html("div", "screen live", welcome, dock);

/** @param {Update} update */
function onUpdate(update) {
  if (!latest && !update.board) {
    game = null;
    fill(dock, toast, lobby.element);
    fill(screen, welcome, dock);
  }
  latest = update;
  fill(banner);
  dock.inert = false;
  const seats = game && !update.board ? game.seats : new Seats(update.names, data.seat);
  seats.names = update.names;
  seats.remarks = seats.all.map((seat) => (update.away.includes(seat) ? "away" : ""));
  seats.remarks[data.seat] = "you";
  fill(company, "At the table: ", ...seats.all.map((seat) => seats.heading(seat)));
  if (update.board) startGame(update.board, seats);
  lobby.update(game ? update : { ...update, result: null }, seats);
  prompt.update(update, seats);
  game?.update(update);
  screen.dataset.kind = update.kind;
  showClock();
}

/**
 * @param {Board} board
 * @param {Seats} seats
 */
function startGame(board, seats) {
  game?.stage.stop();
  game = new LiveGame(board, seats, data.seat, rulesOf(data, notes), {
    select: (action, refused) => send({ type: "select", turn: latest?.turn ?? 0, action, refused }),
    explain,
  });
  if (data.people.length === 1) game.stage.onRules = () => send({ type: "pause" });
  prompt.setCaption(game.stage.caption);
  fill(dock, toast, prompt.element, game.controls.element, lobby.element);
  fill(screen, game.stage.header, game.stage.board, game.side, dock);
  scrollTo(0, 0);
}

function showClock() {
  if (!latest) return;
  prompt.showClock();
  const seconds = latest.kind === "tick" ? prompt.secondsLeft : Number.POSITIVE_INFINITY;
  if (data.timed) game?.stage.view.showClock?.(seconds);
}

/** @param {string} text */
function explain(text) {
  fill(toast, text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(toast), TOAST_MILLISECONDS);
}

/** @param {string} reason */
function onRefusal(reason) {
  explain(`${reason[0].toUpperCase()}${reason.slice(1)}.`);
}

/**
 * @param {string} text
 * @param {boolean} canReturn
 */
function onBreak(text, canReturn) {
  latest = null;
  dock.inert = true;
  fill(banner, text, canReturn && takeBack.element);
}

document.title = `${data.title}, seat ${data.seat}`;
document.body.append(banner, screen);
setInterval(showClock, CLOCK_MILLISECONDS);
connection.connect();
