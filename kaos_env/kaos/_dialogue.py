"""Kaos and Super Kaos through text: the rules, a turn, and the action that an answer names."""

import re

from kaos_env._base import View, brief, counted, listed, whole_number
from kaos_env._core import MAX_TURN_TEXT

from . import _cards as terms
from ._cards import BONUS_SET, HAND_SIZE, MAX_PICTURE_CARDS, MAX_RIVALS, Variant
from ._observation import offer_action
from ._parsing import COUNT, MOTIF, parse_cards
from ._settings import KaosSettings
from ._words import MOTIF_NAMES, REDEAL_RULES, describe_observation, describe_ticks

VERBS = "offer", "wait", "pass", "accept", "start", "stop", "switch", "take", "push"
NOUNS = MOTIF
_RIVAL = r"rival ?(\d{1,9})"


def describe_rules(title: str, settings: KaosSettings, variant: Variant) -> str:
    players, ring = settings.num_players, len(settings.board[0]) - 1
    paragraphs = [
        f"{title} is a card game for {players} players. The first whose pawn gets home wins. "
        "Rival k sits k seats after you.",
        f"Cards. The deck has {players} cards of each motif: {listed(MOTIF_NAMES)}. Everyone holds "
        f"{HAND_SIZE}, which the others cannot see. "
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
        paragraphs.append(_bonus_rules(variant))
        actions += ["take the bonus steps (this or the next, at your bonus choice)", "push rival 2"]
    paragraphs.append("\n- ".join(["Write an action like one of these:", *actions]))
    return "\n\n".join(paragraphs)


def _bonus_rules(variant: Variant) -> str:
    text = (
        f"Bonus sets. At most {MAX_PICTURE_CARDS} picture cards count. {BONUS_SET} or more cards "
        f"of one other motif are a bonus set. With a set and {variant.bonus_from} or more picture "
        f"cards you move as usual, and choose: {counted(variant.bonus_steps, 'bonus step')} more, "
        f"or push a rival back {variant.push_steps}."
    )
    if variant.bonus_from > 1:
        text += (
            " With a set and fewer picture cards, but at least one, you get the penalty: "
            f"{variant.penalty_steps} back, and nothing forward."
        )
    return f"{text} No pawn goes back beyond the start, or beyond the ring once it has that."


def describe_turn(view: View, variant: Variant) -> str:
    if view.trading:
        choices = "What do you offer? Write 'offer', then each count and motif from your hand."
    else:
        choices = "Do you take the bonus steps, or push a rival, and which?"
    shown = View(view, revealed=list(view.revealed))
    for rival in reversed(range(len(view.revealed))):  # a full table's reveal can be too long
        if len(text := f"{describe_observation(shown, variant)}\n\n{choices}") <= MAX_TURN_TEXT:
            break
        shown.revealed[rival] = []
    return text


def parse_action(words: str, view: View | None) -> int:
    if re.fullmatch(r"wait|pass|offer (nothing|none|no cards|0 cards|0)(,? (or|and) wait)?", words):
        _check_phase(view, "trading", "waiting")
        return 0
    if found := re.fullmatch(r"offer[:,]* (.+)", words):
        _check_phase(view, "trading")
        return _offer(found[1], view)
    if re.fullmatch(r"accept (everyone|everybody|all( rivals)?)", words):
        _check_phase(view, "trading")
        return terms.ACCEPT_ALL
    if found := re.fullmatch(rf"accept (?:only {_RIVAL}|{_RIVAL} (?:only|alone))", words):
        _check_phase(view, "trading")
        return terms.ACCEPT_ONLY + _rival(found[1] or found[2], view)
    if found := re.fullmatch(rf"(start|stop|switch) accepting {_RIVAL}(?: on or off)?", words):
        _check_phase(view, "trading")
        k = _rival(found[2], view)
        if view and found[1] == ("start" if view.accepts[k - 1] else "stop"):
            raise ValueError(f"rival {k} is already {'not ' * (found[1] == 'stop')}accepted")
        return terms.SWITCH + k
    if re.fullmatch(r"take (the |my )?(\d+ )?bonus( steps?)?", words):
        _check_phase(view, "choosing")
        return terms.TAKE_BONUS
    if found := re.fullmatch(rf"push (?:back )?{_RIVAL}(?: back(?: \d+(?: squares?)?)?)?", words):
        _check_phase(view, "choosing")
        return terms.PUSH + _rival(found[1], view)
    raise ValueError(
        f"{brief(words)} is no action; write as in 'offer 2 teddy and 1 glass', 'accept only "
        "rival 2', 'take the bonus steps' or 'push rival 2'"
    )


def _offer(cards: str, view: View | None) -> int:
    if found := re.fullmatch(r"(?:the cards? in )?slots? (\d{1,9}(?:(?:,| |and)+\d{1,9})*)", cards):
        numbers = map(int, re.findall(r"\d+", found[1]))
        slots = {whole_number("a slot", number, 0, HAND_SIZE - 1) for number in numbers}
        if view is None:
            return sum(1 << slot for slot in slots)
        return offer_action(view, [view.slot_motifs[slot] for slot in slots])
    if view is None:
        raise ValueError("an offer of cards by their motifs needs the seat's observation")
    if re.search(r"\b(?:rival|player)", cards):
        raise ValueError("an offer names only cards; it goes to all whom you accept")
    total, listing = None, re.sub(r" from my hand|\b(?:my|the) ", "", cards)
    if found := re.fullmatch(rf"({COUNT}) cards? ?[:,]+ (.+)", listing):
        total, listing = sum(parse_cards(f"{found[1]} {MOTIF_NAMES[0]}")), found[2]
    if not (offer := offer_action(view, listing)):
        raise ValueError(f"{brief(cards)} names no card; to keep all, write 'offer nothing'")
    if total not in (None, offer.bit_count()):
        raise ValueError(f"{brief(listing)} is not {total} cards; give each motif with its count")
    return offer


def _rival(number: str, view: View | None) -> int:
    return whole_number("the rival", int(number), 1, view.num_players - 1 if view else MAX_RIVALS)


def _check_phase(view: View | None, *allowed: str) -> None:
    if view is not None:
        phase = "trading" if view.trading else "choosing" if view.choosing else "waiting"
        if phase not in allowed:
            advice = {
                "trading": "the players are trading, so make an offer",
                "choosing": "this is your bonus choice, so take the bonus steps or push a rival",
                "waiting": "this seat can only wait",
            }
            raise ValueError(f"that cannot be played now: {advice[phase]}")
