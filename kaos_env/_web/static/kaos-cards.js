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
 * Return the slots of the spare cards, starting with the motifs that have the fewest cards.
 * A set is kept even if it would bring the penalty, so that a dump is always the person's choice.
 * @param {SeatRow} row
 */
export function spareSlots(row) {
  const cards = row.cards ?? [];
  const kept = row.outcome ? cards.indexOf(row.sets[0]) : Number.NEGATIVE_INFINITY;
  /** @param {number} slot */
  const worth = (slot) => cards.filter((motif) => motif === cards[slot]).length;
  return [...cards.keys()]
    .filter((slot) => cards[slot] !== row.picture && !(kept <= slot && slot < kept + SET_SIZE))
    .sort((a, b) => worth(a) - worth(b) || b - a);
}
