"""The events of one step of Kaos or Super Kaos, in order and with their reasons.

`before` and `after` are the game's records on either side of the step. The *viewer* is the seat
whose view is told, or None for a spectator.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kaos_env._base import format_count
from kaos_env._core import NOBODY, Event, mention, win_event

from . import _cards as constants
from ._cards import NUM_MOTIFS, NUM_OFFERS, Variant
from ._rules import moved_to
from ._text import cards_in_slot_order, describe_cards, is_dump, offered_slots, score_cards

Cards = tuple[int, ...]
"""The motif of each of some cards. A hand is in slot order."""


def hand(record: np.void, seat: int) -> Cards:
    return cards_in_slot_order(record["hands"][seat].tolist(), int(record["pictures"][seat]))


def refused_seats(record: np.void, seat: int) -> tuple[int, ...]:
    accepts = record["accepts"][seat][: record["players"]].tolist()
    return tuple(other for other, on in enumerate(accepts) if not on and other != seat)


def slots_of(cards: Cards, wanted: Sequence[int]) -> tuple[int, ...]:
    """Return the lowest slots of the hand `cards` that contain the cards `wanted`."""
    return tuple(s for s, motif in enumerate(cards) if s - cards.index(motif) < wanted.count(motif))


def undo_step(after: np.void) -> np.void:
    """Reconstruct the record before a step, as far as its events need it.

    This is impossible after a redeal. Partners and calls that a new round has cleared are lost.
    """
    before: np.void = after.copy()
    before["progress"] -= after["event_steps"]
    if after["ticks_left"] and after["event_moved"].any():
        before["first_mover"] = (after["first_mover"] - 1) % after["players"]
        before["pictures"] = after["revealed_pictures"]
    for seat in range(after["players"]):
        k = after["event_action"][seat] - constants.TOGGLE_ACCEPT
        if 0 < k < after["players"]:
            before["accepts"][seat, (seat + k) % after["players"]] ^= 1
        if after["event_partner"][seat] != NOBODY:
            before["hands"][seat] += after["swap_gave"][seat] - after["swap_got"][seat]
            gave = cards_in_slot_order(after["swap_gave"][seat].tolist())
            before["calls"][seat] = sum(1 << slot for slot in slots_of(hand(before, seat), gave))
    return before


class Tick:
    """One trading tick.

    Attributes:
        traded: The record after the swaps, but before any reveal. The engine does not keep it.
        got: For each seat, the cards that it received.
    """

    def __init__(self, before: np.void, after: np.void, variant: Variant) -> None:
        self._before, self._variant, self._seats = before, variant, range(after["players"])
        self._actions, self._partners = (
            after[f"event_{n}"].tolist() for n in ("action", "partner")
        )
        self._offers = [
            self._actions[s] if self._actions[s] < NUM_OFFERS else int(before["calls"][s])
            for s in self._seats
        ]
        self._hands = [hand(before, seat) for seat in self._seats]
        self._gave = [
            tuple(cards[slot] for slot in offered_slots(offer))
            for cards, offer in zip(self._hands, self._offers, strict=True)
        ]
        self.got = [() if p == NOBODY else self._gave[p] for p in self._partners]
        self.traded: np.void = before.copy()
        for seat in self._seats:
            self._change_partners(seat)
            self.traded["calls"][seat] = 0 if self.got[seat] else self._offers[seat]
            if self.got[seat]:
                self.traded["hands"][seat] += np.bincount(self.got[seat], minlength=NUM_MOTIFS)
                self.traded["hands"][seat] -= np.bincount(self._gave[seat], minlength=NUM_MOTIFS)

    def _change_partners(self, seat: int) -> None:
        action, accepts, players = (
            self._actions[seat],
            self.traded["accepts"][seat],
            len(self._seats),
        )
        if action > constants.TOGGLE_ACCEPT:
            accepts[(seat + action - constants.TOGGLE_ACCEPT) % players] ^= 1
        elif action >= constants.ACCEPT_ALL:
            accepts[:] = action == constants.ACCEPT_ALL
            accepts[(seat + action - constants.ACCEPT_ONLY) % players] = 1

    def events(self, viewer: int | None) -> list[Event]:
        """Return the changes of partners, then the swaps, the dumps and the unmatched offers."""
        visible = [seat for seat in self._seats if viewer in (None, seat)]
        pairs = [(s, self._partners[s]) for s in self._seats if s < self._partners[s]]
        pairs = [(b, a) if viewer == b else (a, b) for a, b in pairs]  # the viewer comes first
        return [
            *(self._partners_event(s) for s in visible if self._actions[s] >= NUM_OFFERS),
            *(self._swap(seat, partner, seat in visible) for seat, partner in pairs),
            *(self._dump(seat) for seat in visible if self.got[seat] and self._is_dump(seat)),
            *(self._call(s, s in visible) for s in self._seats if self.traded["calls"][s]),
        ]

    def _is_dump(self, seat: int) -> bool:
        picture = self._before["pictures"][seat]
        return is_dump(self._hands[seat], picture, self._offers[seat], self._variant)

    def _partners_event(self, seat: int) -> Event:
        refused = refused_seats(self.traded, seat)
        accepted = [s for s in self._seats if s not in (seat, *refused)]
        if not refused or not accepted:
            whom = "nobody" if refused else "everyone"
        elif len(accepted) <= len(refused):
            whom = f"only {', '.join(map(mention, accepted))}"
        else:
            whom = f"everyone except {', '.join(map(mention, refused))}"
        return Event("partners", f"{mention(seat)} is willing to swap with {whom}.", seat)

    def _swap(self, seat: int, partner: int, is_visible: bool) -> Event:
        gave, got, count = self._gave[seat], self.got[seat], len(self.got[seat])
        if not is_visible:
            text = f"{mention(seat)} swaps {format_count(count, 'card')} with {mention(partner)}."
            return Event("swap", text, seat, partner, count=count)
        text = f"{mention(seat)} gives {describe_cards(gave)} to {mention(partner)}"
        text += f", and gets {describe_cards(got)}."
        return Event("swap", text, seat, partner, count=count, gave=gave, got=got)

    def _dump(self, seat: int) -> Event:
        score = score_cards(hand(self.traded, seat), self._before["pictures"][seat], self._variant)
        text = f"{mention(seat)} dumps, and breaks up the bonus set."
        if score.penalty or score.bonus:
            text = f"{mention(seat)} dumps, but the cards that come back make a bonus set again."
        return Event("dump", text, seat, note="dumped")

    def _call(self, seat: int, is_visible: bool) -> Event:
        gave = self._gave[seat]
        if not is_visible:
            text = f"{mention(seat)} calls {len(gave)}, and finds no partner."
            return Event("call", text, seat, count=len(gave))
        if self._is_dump(seat):
            text = f"{mention(seat)} tries to dump {describe_cards(gave)}, but nobody takes the "
            text += "offer. The bonus set stays."
            return Event(
                "failed_dump", text, seat, note="dump not taken", count=len(gave), gave=gave
            )
        text = f"{mention(seat)} offers {describe_cards(gave)}, and finds no partner."
        return Event("call", text, seat, count=len(gave), gave=gave)


def move_events(
    shown: np.void, after: np.void, rules: np.void, variant: Variant
) -> Iterator[Event]:
    """Yield a step's moves in order, and any win.

    `shown` is a record with the revealed hands, and with the pawns where they were before the step.
    """
    players, progress = int(after["players"]), shown["progress"].tolist()
    order = [(int(shown["first_mover"]) + turn) % players for turn in range(players)]
    for turn, seat in enumerate(order):
        if (rival := int(after["event_pushed"][seat])) != NOBODY:
            start = progress[rival]
            progress[rival] = end = moved_to(rules, start, -variant.push_steps)
            text = f"{mention(seat)} uses the bonus to push {mention(rival)}, who "
            text += f"{_describe_move(start, end)}.{_limit(start, end, variant.push_steps)}"
            yield Event("push", text, seat, rival, rival, (start, end), "pushed", seconds=1.6)
        if after["event_moved"][seat]:
            yield _turn(shown, after, seat, progress[seat], rules, variant)
        if after["winner"] == seat and after["event_moved"][seat]:
            yield win_event(seat, "is home", order[turn + 1 :])


def _turn(
    shown: np.void, after: np.void, seat: int, start: int, rules: np.void, variant: Variant
) -> Event:
    """Return the event of a seat's own move."""
    cards, picture, end = hand(shown, seat), shown["pictures"][seat], int(after["progress"][seat])
    held, score = cards.count(picture), score_cards(cards, picture, variant)
    kind, reason = "move", format_count(held, "picture card") if held else "no picture card"
    if held > score.cards:
        reason += f", of which {score.cards} count"
    if score.penalty:
        kind, reason = "penalty", f"the penalty for a bonus set with only {reason}"
    elif score.bonus and after["event_pushed"][seat] == NOBODY:
        kind, reason = "bonus", f"{reason}, and {variant.bonus_steps} more for the bonus set"
    text = f"{mention(seat)} {_describe_move(start, end)}: {reason}."
    if score.penalty:
        text += _limit(start, end, variant.penalty_steps)
    elif start < rules["ring"] <= end:
        text += " The pawn takes the ring, and turns for home."
    note, seconds = "" if kind == "move" else kind, 1.2 if kind == "move" else 1.8
    return Event(kind, text, seat, pawn=seat, path=(start, end), note=note, seconds=seconds)


def _describe_move(start: int, end: int) -> str:
    if start == end:
        return f"stays on {start}"
    return f"goes {abs(end - start)} {'forward' if end > start else 'back'}, from {start} to {end}"


def _limit(start: int, end: int, squares: int) -> str:
    """Return the reason why a pawn went back fewer than `squares`, if it did."""
    if start - end == squares:
        return ""
    return f" A pawn cannot go back beyond the {'ring' if end else 'start'}."
