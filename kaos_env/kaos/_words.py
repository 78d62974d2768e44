"""Actions, hands and observations of Kaos and Super Kaos, in the games' words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kaos_env._layout import View
from kaos_env._words import counted, listed
from kaos_env.kaos._terms import (
    ACCEPT_ALL,
    ACCEPT_ONLY,
    BONUS_SET,
    BONUS_STEPS,
    HAND_SIZE,
    MOST_PICTURE_CARDS,
    MOTIFS,
    NUM_MOTIFS,
    NUM_OFFERS,
    PICTURE_CARDS_FOR_BONUS,
    PUSH,
    SWITCH,
    TAKE_BONUS,
)

MOTIF_NAMES = tuple(motif.replace("_", " ") for motif in MOTIFS)


class Worth(NamedTuple):
    """What a hand would earn if the sand ran out now."""

    picture_cards: int
    """Those that count."""
    sets: tuple[int, ...]
    """The motifs that make a bonus set."""

    @property
    def penalty(self) -> bool:
        return bool(self.sets) and 0 < self.picture_cards < PICTURE_CARDS_FOR_BONUS

    @property
    def bonus(self) -> bool:
        return bool(self.sets) and self.picture_cards >= PICTURE_CARDS_FOR_BONUS

    @property
    def steps(self) -> int:
        """Without the bonus."""
        return -BONUS_STEPS if self.penalty else self.picture_cards

    def __str__(self) -> str:
        if self.penalty:
            return f"{BONUS_STEPS} back, the penalty"
        if self.bonus:
            return f"{self.steps + BONUS_STEPS} forward, or {self.steps} and a push"
        return f"{self.steps} forward" if self.steps else "no move"


def worth(cards: Iterable[int], picture: int, bonus_rules: bool) -> Worth:
    counts = Counter(cards)
    held = counts.pop(picture, 0)
    if not bonus_rules:
        return Worth(held, ())
    sets = tuple(motif for motif, count in counts.items() if count >= BONUS_SET)
    return Worth(min(held, MOST_PICTURE_CARDS), sets)


def offered_slots(offer: int) -> tuple[int, ...]:
    return tuple(slot for slot in range(HAND_SIZE) if offer >> slot & 1)


def is_dump(cards: Sequence[int], picture: int, offer: int) -> bool:
    """Whether an offer, in Super Kaos, breaks up the bonus set that would bring the penalty."""
    kept = [card for slot, card in enumerate(cards) if not offer >> slot & 1]
    return worth(cards, picture, True).penalty and not worth(kept, picture, True).sets


def describe_action(action: int, view: View | None) -> str:
    if action == 0:
        if view is None:
            return "offer nothing, or wait"
        return "offer nothing" if view.trading else "wait"
    if action < NUM_OFFERS:
        return _offer(action, view)
    if action == ACCEPT_ALL:
        return "accept everyone"
    if action <= SWITCH:
        return f"accept only rival {action - ACCEPT_ONLY}"
    if action < TAKE_BONUS:
        k = action - SWITCH
        if view is None or k >= view.num_players:
            return f"switch accepting rival {k} on or off"
        return f"{'stop' if view.accepts[k - 1] else 'start'} accepting rival {k}"
    if action == TAKE_BONUS:
        return f"take the {BONUS_STEPS} bonus steps"
    return f"push rival {action - PUSH} back {BONUS_STEPS}"


def _offer(offer: int, view: View | None) -> str:
    slots = offered_slots(offer)
    if view is None:
        which = "card in slot" if len(slots) == 1 else "cards in slots"
        return f"offer the {which} {listed(map(str, slots))}"
    words = f"offer {_cards(view.slot_motifs[slot] for slot in slots)}"
    dumps = view.bonus_rules and is_dump(view.slot_motifs, view.picture_motif, offer)
    return f"{words} (a dump: it breaks up the bonus set)" if dumps else words


def describe_observation(view: View) -> str:
    ring = f"{view.to_ring} to the ring" if view.to_ring else "has the ring"
    lines = [
        f"{_phase(view)}; {f'rival {view.first_mover}' if view.first_mover else 'this seat'} "
        "moves first.",
        f"Pawn: progress {view.progress}, {ring}, {view.to_home} to home.",
        f"Picture motif: {MOTIF_NAMES[view.picture_motif]}.",
    ]
    if ahead := [MOTIF_NAMES[motif] for motif in view.motifs_ahead if motif < NUM_MOTIFS]:
        lines.append(f"Ahead: {', '.join(ahead)}.")
    value = worth(view.slot_motifs, view.picture_motif, view.bonus_rules)
    lines.append(f"Hand: {_cards(view.slot_motifs)}. It is worth {value}.")
    if called := [m for m, on in zip(view.slot_motifs, view.own_call, strict=True) if on]:
        lines.append(f"Own call: {_cards(called)}.")
    if view.swap_partner:
        when = f"{counted(view.swap_age, 'tick')} ago" if view.swap_age else "just now"
        lines.append(
            f"Last swap, with rival {view.swap_partner} {when}: "
            f"gave {_counts(view.swap_gave)}; got {_counts(view.swap_got)}."
        )
    return "\n".join([*lines, *(_rival(view, k) for k in range(1, view.num_players))])


def _phase(view: View) -> str:
    if view.trading:
        return f"Trading, {counted(view.ticks_left, 'tick')} left"
    if view.to_home == 0 or view.progress + view.to_home in view.rival_progress:
        return "The game is won"
    return "This seat's bonus choice" if view.choosing else "A rival's bonus choice"


def _rival(view: View, k: int) -> str:
    facts = [f"progress {view.rival_progress[k - 1]}, on {MOTIF_NAMES[view.rival_pictures[k - 1]]}"]
    if view.calls[k - 1]:
        facts.append(f"calls {view.calls[k - 1]}")
    if not view.accepts[k - 1]:
        facts.append("not accepted")
    if any(view.revealed[k - 1]):
        facts.append(f"last showed {_counts(view.revealed[k - 1])}")
    return f"Rival {k}: {'; '.join(facts)}."


def _cards(motifs: Iterable[int]) -> str:
    return listed(f"{count} {MOTIF_NAMES[motif]}" for motif, count in Counter(motifs).items())


def _counts(by_motif: Sequence[int]) -> str:
    return listed(
        f"{n} {MOTIF_NAMES[m]}" for m, n in Counter(dict(enumerate(by_motif))).most_common() if n
    )
