// The cards of Kaos.

import { html, picture } from "kaos/dom.js";

const SET_SIZE = 3;

/**
 * Return a small card that shows only its motif, or its back if `motif` is null.
 * @param {KaosBoard} board
 * @param {number | null} motif
 */
export function plainCard(board, motif) {
  if (motif === null) return html("span", "card back");
  const label = board.motifs[motif];
  const attributes = { class: `card motif-${motif}`, role: "img", "aria-label": label };
  return html("span", attributes, picture(`motif-${motif}`));
}

/**
 * Return the card in one slot of a visible hand, with marks for what it counts as.
 * @param {KaosBoard} board
 * @param {SeatRow} row
 * @param {number} slot
 * @param {boolean} isOffered
 */
export function handCard(board, row, slot, isOffered) {
  const motif = row.cards?.[slot] ?? 0;
  const card = plainCard(board, motif);
  const words = [card.getAttribute("aria-label")];
  if (motif === row.picture) {
    card.append(html("span", "mark counts", picture("star")));
    words.push("picture card");
  } else if (row.sets.includes(motif)) {
    card.append(html("span", `mark set ${row.outcome}`, "set"));
    words.push("in a bonus set");
  }
  if (row.received.includes(slot)) {
    card.append(html("span", "mark new", "new"));
    words.push("new");
  }
  if (isOffered) words.push("offered");
  card.classList.toggle("offered", isOffered);
  card.setAttribute("aria-label", words.join(", "));
  return card;
}

/**
 * Return the slots of the cards that earn nothing now, starting with the one that is best to give.
 * A set that would bring the penalty comes first, and then the motifs with the fewest cards.
 * @param {SeatRow} row
 */
export function spareSlots(row) {
  const cards = row.cards ?? [];
  const kept = row.outcome === "bonus" ? cards.indexOf(row.sets[0]) : Number.NEGATIVE_INFINITY;
  /** @param {number} slot */
  const worth = (slot) => {
    const [first, last] = [cards.indexOf(cards[slot]), cards.lastIndexOf(cards[slot])];
    const breaksPenalty = row.outcome === "penalty" && slot - first >= SET_SIZE - 1;
    return breaksPenalty ? 0 : last - first + 1;
  };
  return [...cards.keys()]
    .filter((slot) => cards[slot] !== row.picture && !(kept <= slot && slot < kept + SET_SIZE))
    .sort((a, b) => worth(a) - worth(b) || b - a);
}
