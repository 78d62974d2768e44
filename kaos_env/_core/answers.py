"""Finds the action in an answer as people and language models write it.

There is one rule. Thinking and stated reasons are dropped. The final answer that is left must name
exactly one action, and leave no card or count unexplained. The patterns are its vocabulary.
"""

import re
from collections import deque

from kaos_env._base import View, brief

from .game import Game
from .markup import REASON_LABEL, plain_text

MAX_ANSWER = 100_000
_MAX_ACTION = 1000

# What comes before an action.
_LABEL = re.compile(
    r"(?:^|(?<=[.!?] )|(?<=answer: ))(?:(?:so|therefore|thus|here is|here's|assistant:),? )?"
    r"(?:(final|my|the|chosen|best|recommended) ){0,3}"
    r"(?:action|answer)(?: is:? | [-=] |(?: is)?(?::|$))",
    re.M,
)
_LEAD_IN = (
    r"(?:(?:my |final )*(?:move|decision|choice|conclusion): )?"
    r"(?:(?:so|therefore|thus|but|ok|okay|alright|sure),? )*(?:let's |(?:i think )?"
    r"i(?: will| would|'ll|'d|(?: choo?se| decide| would like|'d like| am going) to)? )?"
)

# Lists of cards. The names of the cards are the game's `nouns`.
_COUNT = (
    r"(?<![\d.])x?\d+x?(?![.\d]*%|\.\d)|one|two|three|four|five|six|seven|eight"
    r"|all|both|pair|couple|twice|whole|another|nothing|everything"
)
_FILLER = "a|an|my|the|x|of|cards?|rival|more|other|spare|extra|last"
_JOINER = r"(?:[,;+&]|\b(?:and|plus|then)\b)"

# How a stated reason starts. A comma starts one only before a clause that explains.
_HEADING = re.compile(rf"(?:{REASON_LABEL}|note|comment|confidence|alternative(?: \w+)?)(?::|$) ?")
_BECAUSE = r"(?:because|since|so that|in order to|to(?! rival| player))\b"
_EXPLAINS = (
    rf"{_BECAUSE}|{_HEADING.pattern}|(?:this|that|these|it|they|which|by|not|hopefully)\b"
    r"|(?:keep|leav|break|hop|hold|avoid|aim|do)ing "
    r"|i (?:\w+ |don't |do not )?(?:have|hold|need|want|hope)(?! to (?!keep|avoid|get))\b"
    r"|(?:(?!(?:because|since|as|to|which|that|it) )[\w'-]++ ){1,8}?"
    r"(?:am|is|are|has|gives|keeps|breaks|helps|avoids|maximi[sz]es) "
    r"(?!(?:the |a |much )?(?:better|best)(?! chance| odds)|offer|giv|going|my |what |in |part )"
)
_REASON_STARTS = re.compile(rf",? (?={_BECAUSE})|(?:,? as|,? so|([,;])) (?={_EXPLAINS})")
_ASIDE = re.compile(rf" ?\((?!(?:x )?(?:{_COUNT})\))([^()]*)\)?|(?: ?\u2014| [-\u2013]+ ) ?(.*)")

# What no reason may hide: a change of mind, or further cards.
_TAKES_BACK = re.compile(
    r"^(?:but|however|or)\b|\b(?:no wait|actually|hmm+|oops|sorry"
    r"|(?:scratch|ignore|cancel|forget|disregard|change|make) (?:that|this|it|my)|changed my"
    r"|correction|i meant?|second thought|on reflection|never ?mind|reconsider|hold on|better yet"
    r"|take (?:that|it) back|except|minus|instead(?! of)|rather(?! than)"
    r"|(?:that|this)(?:'s| is| was| would be) (?:wrong|a mistake|bad|illegal|not right))\b"
    r"|\b(?:no|nope|wait)(?:[,.!]| ?[-\u2013\u2014] |$)"
)
_ADDS = re.compile(
    r"\b(?:(?<!this )(?<!it )also|plus|as well|add(?:s|ed|ing)?|includ\w+|throw(?:ing)? in"
    r"|(?:along|together) with|with (?:it|them)|too(?! (?!because|since|as|to)\w))\b"
)


def read_answer(game: Game, text: object, view: View | None) -> int:
    """The one action that a text names. Raises `ValueError` with a reason for its writer."""
    if not isinstance(text, str):
        raise ValueError(f"{brief(text)} is no text")
    if len(text) > MAX_ANSWER:
        raise ValueError(f"the answer has {len(text):,} characters; the limit is {MAX_ANSWER:,}")
    verb = rf"(?:{'|'.join(game.verbs)})\b(?!-)"
    answer = _final_answer(plain_text(text), verb)
    sentences, named, rest = _sentences(answer, verb), dict[int, str](), list[str]()
    while sentences:
        if found := re.match(f"{_LEAD_IN}({verb}[^?]*)$", sentence := sentences.popleft()):
            words, rest = _action_and_remarks(game, found[1], sentences)
            named[game.parse_action(words, view)] = words
        else:  # before the action this is reasoning, which may name any cards
            rest.append(sentence)
    if not named:
        verbs = ", ".join(game.verbs)
        raise ValueError(f"{brief(answer)} names no action; start with one of: {verbs}")
    if len(named) > 1:
        first, second, *_ = map(brief, named.values())
        raise ValueError(f"the answer names both {first} and {second}; give one action")
    under_heading = False
    for sentence in rest:
        under_heading |= bool(_HEADING.match(sentence))
        if _TAKES_BACK.search(sentence) or _is_unexplained(game, sentence, under_heading):
            raise ValueError(
                f"{brief(sentence)} may change the action before it; give your reasons first, and "
                "end with the whole action"
            )
    return next(iter(named))


def _final_answer(text: str, verb: str) -> str:
    """What follows the last `Action:`, or else all.

    Labelled actions in a row all belong to it, unless one is taken back or the next is final.
    """
    *before, answer = _LABEL.split(text)
    link = r"(?:and|or|then|also|plus|alternativ|otherwise|if|next)[^\n]*"
    while len(before) > 2 and before.pop() != "final":
        earlier = before.pop().strip()
        if _TAKES_BACK.search(re.sub("(?m)^or", "", earlier)):
            break
        if not re.fullmatch(rf"{verb}[^\n.]*+\.?\s*+(?:{link})?", earlier):
            break
        answer = f"{earlier}\n\n{answer.strip()}"
    return answer.strip()


def _sentences(answer: str, verb: str) -> deque[str]:
    """An empty one stands for a blank line."""
    answer = re.sub(r"(\bnot|n't|\bi|\bor):?\n+", r"\1 ", answer)  # no sentence ends so
    found = re.split(rf"\n|(?<=[.!?]) |, (?=(?:so|but|therefore),? {_LEAD_IN}{verb})", answer)
    # "Wait" is mostly an interjection. As an action it stands alone, and first or last.
    has_other = any(re.match(rf"{_LEAD_IN}(?!wait){verb}", each) for each in found)
    ends = () if has_other else (found[0], found[-1])
    waits = [each for each in ends if re.match(rf"wait(?:\.?$| \(|,? {_BECAUSE})", each)]
    return deque(f"oh {s}" if s.startswith("wait") and s not in waits else s for s in found)


def _action_and_remarks(game: Game, line: str, following: deque[str]) -> tuple[str, list[str]]:
    """An action's words, and the remarks in it. A list takes further lines from `following`."""
    words, remarks, is_list = "", [], False
    while True:
        if len(words) + len(line) > _MAX_ACTION:
            raise ValueError(f"{brief(words or line)} is too long for an action")
        for aside in map("".join, _ASIDE.findall(line)):
            goes_on = re.match(rf"(?:with )?[@#]|{_JOINER}|(?:or|but) ", _outline(game, aside))
            remarks.append(aside if goes_on else f"because {aside}")
        more, *reason = _split_reason(game, line)
        words, remarks = f"{words}, {more}" if words else more, remarks + reason
        is_open = bool(re.search(rf"(?:{_JOINER}|:|^offer)$", words))
        while is_open and following and not following[0]:
            following.popleft()
        is_list |= is_open
        line = following[0] if following else ""
        listed = _outline(game, _split_reason(game, line)[0])
        is_cards = re.fullmatch(rf"(?:{_JOINER}|[@# .])+", listed)
        is_item = is_cards or (is_list and line and not re.match(_EXPLAINS, line))
        if reason or words.endswith((".", "!")) or not is_item:
            if re.search(rf"{_JOINER}$", words):
                raise ValueError(f"{brief(words)} seems cut short; give the whole action")
            return re.sub(r"[^\w)]+$", "", words), remarks
        following.popleft()


def _split_reason(game: Game, line: str) -> list[str]:
    """A line without its asides: what comes before its reason, and that reason if it has one."""
    for found in _REASON_STARTS.finditer(line := _ASIDE.sub("", line)):
        reason = line[found.end() :]
        if not (found[1] and _outline(game, reason).startswith(("@", "#"))):  # a list goes on
            return [line[: found.start()], reason]
    return [line]


def _outline(game: Game, sentence: str) -> str:
    """With `@` for each phrase that names a card or a spin, and `#` for each count on its own."""
    marked = re.sub(rf"(?<![a-z])(?:{game.nouns})\b", "@", sentence)
    marked = re.sub(rf"\b(?:{_COUNT})\b", "#", marked)
    word = rf"(?:[@#]|\b(?:{_FILLER})\b)"
    phrase = rf"{word}(?:[ :\u00d7(]*+{word}\)?)*+"
    return re.sub(phrase, lambda m: "@" if "@" in m[0] else "#" if "#" in m[0] else m[0], marked)


def _is_unexplained(game: Game, sentence: str, under_heading: bool) -> bool:
    """Whether a sentence after the action has a card or count that is no part of a reason."""
    outline = _outline(game, re.sub(r"^(?:because )?(?:\w+: (?=.*\w))?|[^\w%]+$", "", sentence))
    if not re.search("[@#]", outline):
        return bool(re.match(rf"{_JOINER} ?(?:a |an |the |my )?\w+$", outline))  # perhaps misspelt
    if not (under_heading or re.match(_BECAUSE, sentence)):
        proposes = rf"\b(?:better to|prefer|should|(?:{'|'.join(game.verbs)})(?: \w+)? [@#])"
        if not re.match(_EXPLAINS, sentence) or re.search(proposes, outline):
            return True
    if "@" in outline and _ADDS.search(outline):
        return True
    # In a reason, a card stands in a clause or goes on with that clause's list.
    parts = ["", "", *re.split(rf"((?: ?(?:{_JOINER}|\bor\b))+) ?", outline)]
    for before, joiner, part in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        in_list = before.endswith(("@", part)) and (joiner != ", and" or before in ("@", "#"))
        has_own_reason = joiner and re.match(rf"@ (?:{_BECAUSE}|as )", part)
        if has_own_reason or (part in ("@", "#") and not in_list):
            return True
    return False
