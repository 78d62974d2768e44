// The page that plays back a recorded game.

import { frameInAddress, putInAddress } from "kaos/address.js";
import { fill, html, pageData } from "kaos/dom.js";
import { Finder } from "kaos/finder.js";
import { createView } from "kaos/games.js";
import { Playback } from "kaos/playback.js";
import { Seats } from "kaos/seats.js";
import { eventItems, rulesOf, Stage } from "kaos/stage.js";

/** @type {ReplayData} */
const data = pageData();

/** @returns {Promise<Frame[]>} */
async function unpackFrames() {
  const bytes = Uint8Array.from(atob(data.frames), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const lines = (await new Response(stream).text()).trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line));
}

/**
 * Return each agent's likeliest actions in the next step.
 * @param {Frame} frame
 */
function likeliestActions(frame) {
  const items = Object.entries(frame.next ?? {}).map(([seat, actions]) => {
    const bars = actions.map(([percent, text]) => {
      const bar = html("li", "", html("b", "", `${percent}%`), seats.sentence(text));
      bar.style.setProperty("--share", `${percent}%`);
      return bar;
    });
    return html("li", "", seats.name(Number(seat)), html("ul", "", ...bars));
  });
  if (!items.length) return [];
  return [html("h2", "", "The likeliest next actions"), html("ul", "", ...items)];
}

const frames = await unpackFrames();
const seats = new Seats(data.names, data.viewer);
for (const seat of data.people) seats.remarks[seat] = "person";
for (const seat of data.hinted) seats.remarks[seat] = "person, with hints";
const about =
  data.viewer === null
    ? `${data.title}, with seed ${data.seed}.`
    : `${data.title}, as seat ${data.viewer} saw it.`;
const stage = new Stage(createView(data.board, seats), seats, rulesOf(data, []));
const playback = new Playback(frames, stage, data.length);
const finder = new Finder(
  frames,
  data.board.findable,
  seats,
  ({ index, event }) => {
    playback.seek(index);
    fill(stage.caption, seats.sentence(event.text));
    events.children[frames[index].events.indexOf(event)].classList.add("picked");
    stage.board.querySelector(`.row.seat-${event.seat}`)?.scrollIntoView({ block: "end" });
  },
  (found) => playback.timeline.markEvents(found),
);
const events = html("ol", "events");
const odds = html("section", "odds");

stage.onShow = (frame, told) => {
  fill(events, ...eventItems(frame.events.slice(0, told), seats));
  fill(odds, ...likeliestActions(frame));
  putInAddress(frames, playback.index);
};
stage.board.append(odds);

const now = html("section", "now", html("h2", "", "In this step"), events);
const side = html("aside", "side", now, finder.element, html("p", "small", about));
const dock = html("footer", "dock", stage.caption, playback.element);
const screen = html("div", "screen replay", stage.header, stage.board, side, dock);
document.title = `A game of ${data.title}`;
document.body.append(screen);

// A notebook's frame grows to fit the page. It never shrinks, so that the buttons stay in place.
const notebookFrame = /** @type {HTMLElement | null} */ (window.frameElement);
if (notebookFrame) {
  screen.classList.add("embedded");
  let height = 0;
  new ResizeObserver(() => {
    height = Math.max(height, screen.offsetHeight);
    notebookFrame.style.height = `${height}px`;
  }).observe(screen);
}

addEventListener("hashchange", () => playback.seek(frameInAddress(frames)));
playback.setSpeed(data.speed);
playback.seek(frameInAddress(frames));
