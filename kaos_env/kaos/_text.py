"""Text descriptions of Kaos and Super Kaos: actions, hands, observations and the `ansi` render.

A `view` is a seat's decoded observation, and `picture` is a seat's picture motif.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kaos_env._base import View, format_count, format_list
from kaos_env._core import NOBODY

from . import _cards as constants
from ._cards import BONUS_SET, HAND_SIZE, MOTIFS, NUM_MOTIFS, Score, Variant, score_hand

MOTIF_NAMES = tuple(motif.replace("_", " ") for motif in MOTIFS)
REDEAL_RULES = {
    constants.WHEN_STUCK: "All cards are dealt again after a reveal at which no pawn goes forward.",
    constants.EACH_ROUND: "All cards are dealt again after every reveal.",
}


def cards_in_slot_order(hand: Any, picture: int = NOBODY) -> tuple[int, ...]:
    """Convert a hand from a count per motif to the motif of each card, in slot order."""
    order = sorted(range(NUM_MOTIFS), key=lambda motif: (motif != picture, -hand[motif]))
    return tuple(motif for motif in order for _ in range(hand[motif]))


def score_cards(cards: Sequence[int], picture: int, variant: Variant) -> Score:
    """Return the score of a hand that is given as the motif of each card."""
    most_alike = max((cards.count(motif) for motif in cards if motif != picture), default=0)
    return score_hand(cards.count(picture), most_alike, variant)


def bonus_sets(cards: Sequence[int], picture: int) -> list[int]:
    """Return the motifs that form a bonus set in a hand, under the rules of Super Kaos."""
    return [m for m, count in Counter(cards).items() if m != picture and count >= BONUS_SET]


def describe_score(score: Score, variant: Variant) -> str:
    """Describe the move that a score earns, such as `3 forward`."""
    if score.penalty:
        return f"{-score.steps} back, the penalty" if score.steps else "no move, the penalty"
    if score.bonus:
        return f"{score.steps + variant.bonus_steps} forward, or {score.steps} and a push"
    return f"{score.steps} forward" if score.steps else "no move"


def offered_slots(offer: int) -> tuple[int, ...]:
    return tuple(slot for slot in range(HAND_SIZE) if offer >> slot & 1)


def is_dump(cards: Sequence[int], picture: int, offer: int, variant: Variant) -> bool:
    """Return whether an offer would avoid the penalty by leaving the hand with no bonus set."""
    kept = [card for slot, card in enumerate(cards) if not offer >> slot & 1]
    return score_cards(cards, picture, variant).penalty and not bonus_sets(kept, picture)


def describe_ticks(ticks_left: int, variant: Variant) -> str:
    """Describe the ticks left: `5 ticks`, or `2 to 5 ticks` if the time may run out early."""
    min_ticks, max_text = max(ticks_left - variant.sand_spread, 1), format_count(ticks_left, "tick")
    return f"{min_ticks} to {max_text}" if min_ticks < ticks_left else max_text


def describe_action(action: int, view: View | None, variant: Variant) -> str:
    """Describe an action. With the seat's view, an offer names the cards instead of their slots."""
    if action == 0:
        if view is None:
            return "offer nothing, or wait"
        return "offer nothing" if view.trading else "wait"
    if action < constants.NUM_OFFERS:
        return _describe_offer(action, view, variant)
    if action == constants.ACCEPT_ALL:
        return "accept everyone"
    if action <= constants.TOGGLE_ACCEPT:
        return f"accept only rival {action - constants.ACCEPT_ONLY}"
    if action < constants.TAKE_BONUS:
        k = action - constants.TOGGLE_ACCEPT
        if view is None or k >= view.num_players:
            return f"switch accepting rival {k} on or off"
        return f"{'stop' if view.accepts[k - 1] else 'start'} accepting rival {k}"
    if action == constants.TAKE_BONUS:
        return f"take the {format_count(variant.bonus_steps, 'bonus step')}"
    return f"push rival {action - constants.PUSH} back {variant.push_steps}"


def _describe_offer(offer: int, view: View | None, variant: Variant) -> str:
    slots = offered_slots(offer)
    if view is None:
        which = "card in slot" if len(slots) == 1 else "cards in slots"
        return f"offer the {which} {format_list(map(str, slots))}"
    description = f"offer {describe_cards(view.slot_motifs[slot] for slot in slots)}"
    dumps = is_dump(view.slot_motifs, view.picture_motif, offer, variant)
    return f"{description} (a dump: it breaks up the bonus set)" if dumps else description


def describe_observation(view: View, variant: Variant) -> str:
    """Describe a decoded observation in several lines of text."""
    ring = f"{view.to_ring} to the ring" if view.to_ring else "has the ring"
    first = f"rival {view.first_mover}" if view.first_mover else "this seat"
    lines = [
        f"{_describe_phase(view, variant)}; {first} moves first.",
        *([_describe_settings(view, variant)] if "ticks_per_round" in view else []),
        f"Pawn: progress {view.progress}, {ring}, {view.to_home} to home.",
        f"Picture motif: {MOTIF_NAMES[view.picture_motif]}.",
    ]
    if ahead := [MOTIF_NAMES[motif] for motif in view.motifs_ahead if motif < NUM_MOTIFS]:
        lines.append(f"Ahead: {', '.join(ahead)}.")
    value = describe_score(score_cards(view.slot_motifs, view.picture_motif, variant), variant)
    lines.append(f"Hand: {describe_cards(view.slot_motifs)}. It is worth {value}.")
    if called := [m for m, on in zip(view.slot_motifs, view.own_call, strict=True) if on]:
        lines.append(f"Own call: {describe_cards(called)}.")
    if view.swap_partner:
        when = _describe_age(view.swap_age)
        gave = describe_cards(cards_in_slot_order(view.swap_gave))
        got = describe_cards(cards_in_slot_order(view.swap_got))
        lines.append(f"Last swap, with rival {view.swap_partner} {when}: gave {gave}; got {got}.")
    lines += [_describe_rival(view, k) for k in range(1, view.num_players)]
    if variant.redeal in REDEAL_RULES:
        lines.append(REDEAL_RULES[variant.redeal])
    return "\n".join(lines)


def _describe_settings(view: View, variant: Variant) -> str:
    """Describe the rule settings in an observation of version 1."""
    text = f"Rules: {describe_ticks(view.ticks_per_round, variant)} a round"
    if variant.bonus_rules:
        text += f"; bonus {variant.bonus_steps}, push {variant.push_steps}, penalty "
        text += f"{variant.penalty_steps}; the bonus needs {variant.bonus_from} picture cards"
    return f"{text}."


def _describe_phase(view: View, variant: Variant) -> str:
    if view.trading:
        return f"Trading, {describe_ticks(view.ticks_left, variant)} left"
    if view.to_home == 0 or view.progress + view.to_home in view.rival_progress:
        return "The game is won"
    return "This seat's bonus choice" if view.choosing else "A rival's bonus choice"


def _describe_rival(view: View, k: int) -> str:
    """Return the line about rival `k` in the description of an observation."""
    details = [
        f"progress {view.rival_progress[k - 1]}, on {MOTIF_NAMES[view.rival_pictures[k - 1]]}"
    ]
    if view.calls[k - 1]:
        details.append(f"calls {view.calls[k - 1]}")
    if not view.accepts[k - 1]:
        details.append("not accepted")
    if "rival_swap_size" in view and (size := view.rival_swap_size[k - 1]):
        partner, age = view.rival_swap_partner[k - 1], view.rival_swap_age[k - 1]
        name = f"rival {partner}" if partner else "this seat"
        details.append(f"swapped {size} with {name} {_describe_age(age)}")
    if any(view.revealed[k - 1]):
        details.append(f"last showed {describe_cards(cards_in_slot_order(view.revealed[k - 1]))}")
    return f"Rival {k}: {'; '.join(details)}."


def _describe_age(ticks: int) -> str:
    return f"{format_count(ticks, 'tick')} ago" if ticks else "just now"


def describe_cards(motifs: Iterable[int]) -> str:
    """Describe cards, given as the motif of each card, as in `2 teddy and 1 glass`."""
    return format_list(f"{count} {MOTIF_NAMES[motif]}" for motif, count in Counter(motifs).items())


_MAX_LANE_WIDTH = 40
"""The most characters that a lane takes in the `ansi` render."""


def render_ansi(title: str, game: np.void, rules: np.void) -> str:
    """Return the `ansi` render of a game: a line with the title and phase, then a line per seat."""
    lines = [f"{title}: {_render_phase(game, rules)}"]
    lines += [_render_seat(game, rules, seat) for seat in range(game["players"])]
    return "\n".join(lines)


def _render_phase(game: np.void, rules: np.void) -> str:
    if game["winner"] != NOBODY:
        return f"player_{game['winner']} has won"
    if game["chooser"] != NOBODY:
        return f"player_{game['chooser']} chooses between the bonus steps and a push"
    time_left = f"{game['ticks_left']} of {rules['ticks_per_round']} ticks left"
    if (min_ticks := max(game["ticks_left"] - rules["sand_spread"], 1)) < game["ticks_left"]:
        time_left = f"{min_ticks} to {time_left}"
    dealt = "; the cards were dealt again" if was_redealt(game) else ""
    return f"{time_left}, player_{game['first_mover']} moves first{dealt}"


def was_redealt(game: np.void) -> bool:
    """Return whether the last step ended with a redeal, in which all cards are dealt again.

    A redeal clears the stored reveal. It has therefore happened if the seats took their turns to
    move in this step, but no reveal is stored.
    """
    # Before the first step, the events still belong to the previous game.
    has_moved = game["step_count"] > 0 and game["event_moved"].any()
    return bool(has_moved and game["revealed_pictures"][0] == NOBODY)


def _render_seat(game: np.void, rules: np.void, seat: int) -> str:
    """Return a seat's line of the `ansi` render: its lane, its hand and its latest events."""
    progress, ring, home = int(game["progress"][seat]), int(rules["ring"]), int(rules["home"])
    lane = ["."] * min(ring + 1, _MAX_LANE_WIDTH)
    lane[min(progress, home - progress) * (len(lane) - 1) // ring] = "><"[progress >= ring]
    hand, picture = game["hands"][seat], game["pictures"][seat]
    order = dict.fromkeys(cards_in_slot_order(hand, picture))
    line = f"player_{seat} [{''.join(lane)}] {progress:>{len(str(home))}}/{home} "
    line += f"on {MOTIFS[picture]:<13} {', '.join(f'{hand[m]} {MOTIFS[m]}' for m in order)}"
    if game["call_sizes"][seat] and game["ticks_left"]:
        line += f"; calls {game['call_sizes'][seat]}"
    if game["event_partner"][seat] != NOBODY:
        line += f"; swapped {game['event_swapped'][seat]} with player_{game['event_partner'][seat]}"
    if game["event_moved"][seat] or game["event_steps"][seat]:
        line += f"; moved {game['event_steps'][seat]:+}"
    if game["event_penalty"][seat]:
        line += " (penalty)"
    if game["event_pushed"][seat] != NOBODY:
        line += f"; pushed player_{game['event_pushed'][seat]}"
    return line
