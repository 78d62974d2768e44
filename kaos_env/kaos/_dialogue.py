"""The text interface of Kaos and Super Kaos: prompts for text agents, and parsing of their replies.

A `view` is a seat's decoded observation. If a reply cannot be parsed, the error message is shown to
the text agent in its next prompt.
"""

import re

from kaos_env._base import View, format_count, format_list, short_repr, whole_number
from kaos_env._core import MAX_TURN_TEXT

from . import _cards as constants
from ._cards import BONUS_SET, HAND_SIZE, MAX_PICTURE_CARDS, MAX_RIVALS, Variant
from ._observation import offer_action
from ._parsing import COUNT, MOTIF, parse_cards
from ._settings import KaosSettings
from ._text import MOTIF_NAMES, REDEAL_RULES, describe_observation, describe_ticks

VERBS = "offer", "wait", "pass", "accept", "start", "stop", "switch", "take", "push"
"""The words with which an action can start."""
NOUNS = MOTIF
"""A regular expression that matches the name of any motif."""
_RIVAL = r"rival ?(\d{1,9})"


def describe_rules(title: str, settings: KaosSettings, variant: Variant) -> str:
    """Return the rules under the given settings, followed by examples of how to write an action."""
    players, ring = settings.num_players, len(settings.board[0]) - 1
    paragraphs = [
        f"{title} is a card game for {players} players. The first whose pawn gets home wins. "
        "Rival k sits k seats after you.",
        f"Cards. The deck has {players} cards of each motif: {format_list(MOTIF_NAMES)}. "
        f"Everyone holds {HAND_SIZE}, which the others cannot see. "
        + REDEAL_RULES.get(variant.redeal, "You take your hand into the next round."),
        f"Pawns. Yours goes along its own lane to the ring, at progress {ring}, and home again, at "
        f"{2 * ring}. Each square shows a motif. The one under your pawn is your picture motif, "
        "and your cards of that motif are your picture cards.",
        f"Trading. A round has {describe_ticks(settings.ticks_per_round, variant)}. In each tick "
        "everyone acts at once. Two players who offer the same number of cards, and accept each "
        "other, swap them unseen; chance picks among several. An offer that finds no partner "
        "becomes a call: the others learn its number of cards, and you are not held to it. At the "
        "start of a round you accept everyone.",
        "The reveal. After the last tick all hands are shown. In turn, each pawn goes one square "
        "forward for each picture card. Who moves first passes on by one seat each round.",
    ]
    actions = [
        "offer 2 teddy and 1 glass (any cards that you hold, each motif with its count)",
        "offer nothing",
        "accept only rival 2 (this and the next three also repeat your call)",
        "stop accepting rival 2",
        "start accepting rival 2",
        "accept everyone",
    ]
    if variant.bonus_rules:
        paragraphs.append(_describe_bonus_rules(variant))
        actions += ["take the bonus steps (this or the next, at your bonus choice)", "push rival 2"]
    paragraphs.append("\n- ".join(["Write an action like one of these:", *actions]))
    return "\n\n".join(paragraphs)


def _describe_bonus_rules(variant: Variant) -> str:
    text = (
        f"Bonus sets. At most {MAX_PICTURE_CARDS} picture cards count. {BONUS_SET} or more cards "
        f"of one other motif are a bonus set. With a set and {variant.bonus_from} or more picture "
        f"cards you move as usual, and choose: {format_count(variant.bonus_steps, 'bonus step')} "
        f"more, or push a rival back {variant.push_steps}."
    )
    if variant.bonus_from > 1:
        text += (
            " With a set and fewer picture cards, but at least one, you get the penalty: "
            f"{variant.penalty_steps} back, and nothing forward."
        )
    return f"{text} No pawn goes back beyond the start, or beyond the ring once it has that."


def describe_turn(view: View, variant: Variant) -> str:
    """Return the prompt for one decision: the seat's observation, followed by a question.

    With many players, the text can exceed `MAX_TURN_TEXT` characters. The rivals' revealed hands
    are then left out one at a time, starting with the last rival, until the text fits.
    """
    if view.trading:
        question = "What do you offer? Write 'offer', then each count and motif from your hand."
    else:
        question = "Do you take the bonus steps, or push a rival, and which?"
    trimmed = View(view, revealed=list(view.revealed))
    for rival in reversed(range(len(view.revealed))):
        if len(text := f"{describe_observation(trimmed, variant)}\n\n{question}") <= MAX_TURN_TEXT:
            break
        trimmed.revealed[rival] = []
    return text


def parse_action(text: str, view: View | None) -> int:
    """Return the action that a lower-case sentence names.

    Args:
        text: The sentence, such as `offer 2 teddy and 1 glass`.
        view: The seat's decoded observation. If it is given, the action must be legal for the seat.
            It is required for an offer that names motifs.

    Raises:
        ValueError: If the sentence does not name an action, or the action is not legal.
    """
    if re.fullmatch(r"wait|pass|offer (nothing|none|no cards|0 cards|0)(,? (or|and) wait)?", text):
        _check_phase(view, "trading", "waiting")
        return 0
    if match := re.fullmatch(r"offer[:,]* (.+)", text):
        _check_phase(view, "trading")
        return _parse_offer(match[1], view)
    if re.fullmatch(r"accept (everyone|everybody|all( rivals)?)", text):
        _check_phase(view, "trading")
        return constants.ACCEPT_ALL
    if match := re.fullmatch(rf"accept (?:only {_RIVAL}|{_RIVAL} (?:only|alone))", text):
        _check_phase(view, "trading")
        return constants.ACCEPT_ONLY + _parse_rival(match[1] or match[2], view)
    if match := re.fullmatch(rf"(start|stop|switch) accepting {_RIVAL}(?: on or off)?", text):
        _check_phase(view, "trading")
        k = _parse_rival(match[2], view)
        if view and match[1] == ("start" if view.accepts[k - 1] else "stop"):
            raise ValueError(f"rival {k} is already {'not ' * (match[1] == 'stop')}accepted")
        return constants.TOGGLE_ACCEPT + k
    if re.fullmatch(r"take (the |my )?(\d+ )?bonus( steps?)?", text):
        _check_phase(view, "choosing")
        return constants.TAKE_BONUS
    if match := re.fullmatch(rf"push (?:back )?{_RIVAL}(?: back(?: \d+(?: squares?)?)?)?", text):
        _check_phase(view, "choosing")
        return constants.PUSH + _parse_rival(match[1], view)
    raise ValueError(
        f"{short_repr(text)} is not a valid action; examples are 'offer 2 teddy and 1 glass', "
        "'accept only rival 2', 'take the bonus steps' and 'push rival 2'"
    )


def _parse_offer(cards: str, view: View | None) -> int:
    """Return the offer action for the text after `offer`, which lists either slots or cards."""
    if match := re.fullmatch(r"(?:the cards? in )?slots? (\d{1,9}(?:(?:,| |and)+\d{1,9})*)", cards):
        numbers = map(int, re.findall(r"\d+", match[1]))
        slots = {whole_number("a slot", number, 0, HAND_SIZE - 1) for number in numbers}
        if view is None:
            return sum(1 << slot for slot in slots)
        return offer_action(view, [view.slot_motifs[slot] for slot in slots])
    if view is None:
        raise ValueError(
            "an offer that names motifs needs the seat's observation; pass the observation, or "
            "name the slots, as in 'offer slots 6 and 7'"
        )
    if re.search(r"\b(?:rival|player)", cards):
        raise ValueError(
            "an offer cannot name a rival, because it is open to every rival that you accept; "
            "list only the cards"
        )
    # The text may start with a total, as in "3 cards: 2 teddy and 1 glass".
    total, listing = None, re.sub(r" from my hand|\b(?:my|the) ", "", cards)
    if match := re.fullmatch(rf"({COUNT}) cards? ?[:,]+ (.+)", listing):
        total, listing = sum(parse_cards(f"{match[1]} {MOTIF_NAMES[0]}")), match[2]
    if not (offer := offer_action(view, listing)):
        raise ValueError(
            f"{short_repr(cards)} names no cards; to keep all of your cards, write 'offer nothing'"
        )
    if total not in (None, offer.bit_count()):
        raise ValueError(
            f"the cards in {short_repr(listing)} do not add up to {total}; give a count for each "
            "motif, as in '2 teddy and 1 glass'"
        )
    return offer


def _parse_rival(number: str, view: View | None) -> int:
    """Return a rival's number as an integer, after checking that the rival exists."""
    return whole_number("the rival", int(number), 1, view.num_players - 1 if view else MAX_RIVALS)


def _check_phase(view: View | None, *allowed: str) -> None:
    """Raise `ValueError` if a view is given and its phase is not one of the `allowed` phases."""
    if view is not None:
        phase = "trading" if view.trading else "choosing" if view.choosing else "waiting"
        if phase not in allowed:
            advice = {
                "trading": "the players are trading, so make an offer",
                "choosing": "this is your bonus choice, so take the bonus steps or push a rival",
                "waiting": "this seat can only wait",
            }
            raise ValueError(f"that cannot be played now: {advice[phase]}")
