"""Finds the action in an answer as people and language models write it.

There is one rule. Thinking and stated reasons are dropped. The final answer that is left must name
exactly one action, and leave no card or count unexplained. The patterns are its vocabulary.
"""

import re
from collections import deque
from collections.abc import Iterator

from kaos_env._base import View, brief

from .game import Game
from .markup import REASON_LABEL, plain_text

MAX_ANSWER = 100_000
_MAX_ACTION = 1000

# What comes before an action.
_LABEL = re.compile(
    r"(?:^|(?<=[.!?] )|(?<=answer: )|(?<=[^\w\s',:)]) ?(?=[a-z ]{6,40}:))"
    r"(?:(?:so|therefore|thus|here is|here's|assistant:),? )?"
    r"(?:(final|my|your|the|next|chosen|best|optimal|recommended|suggested) ){0,3}"
    r"(?:action|answer)(?: is:? (?!to )| [-=] |(?: is)?(?::|$))",
    re.M,
)
_LEAD_IN = (
    r"(?:(?:my |final )*(?:move|decision|choice|conclusion): )?"
    r"(?:(?:since|because|given|based on|as(?= i | my )) (?:(?!\bif |when |unless ).){1,200}?, "
    r"(?=i\b|the best|my )(?!.{0,20}offer (?:it|the[ms]e?)\b))?"
    r"(?:(?:so|therefore|thus|but|ok|okay|alright|sure),? )*"
    r"(?:let's |(?:the|my) (?:best )?(?:action|move) is(?: to|:) |(?:i think )?"
    r"i(?: will| would|'ll|'d|(?: choo?se| decide| would like|'d like| am going) to)? )?"
)
_OPTIONS = re.compile(r"(?:\bnot|n't|avoid|could|options?(?: \w+)?):$")

# Lists of cards. The names of the cards are the game's `nouns`.
_COUNT = (
    r"(?<![\d.])x?\d+x?(?![.\d]*%|\.\d)|one|two|three|four|five|six|seven|eight"
    r"|all|both|pair|couple|twice|whole|another|nothing|everything"
)
_FILLER = "a|an|my|the|x|of|cards?|rival|more|other|spare|extra|last"
_JOINER = r"(?:[,;+&]|\b(?:and|plus|then)\b)"

# How a stated reason starts. A comma starts one only before a clause that explains.
_HEADING = re.compile(
    rf"(?:{REASON_LABEL}|note|comment|confidence|strategy|keep|alternative(?: \w+)?)(?::|$) ?"
)
_BECAUSE = r"(?:because|since|so that|in order to|to(?! rival| player))\b"
_EXPLAINS = (
    rf"{_BECAUSE}|{_HEADING.pattern}"
    r"|(?:(?:with )?this|that|these|it|they|which|by|not|hopefully|good luck)\b"
    r"|(?:keep|leav|break|hop|hold|avoid|aim|do)ing "
    r"|i(?:'ll)? (?:\w+ |don't |do not )?(?:have|hold|keep|need|want|hope)"
    r"(?! to (?!keep|avoid|get))\b"
    r"|(?:(?!(?:because|since|as|to|which|that|it) )[\w'-]++ ){1,8}?"
    r"(?:am|is|are|has|don't|gives|keeps|breaks|helps|avoids|maximi[sz]es),? "
    r"(?!(?:the |a |much )?(?:better|best)(?! chance| odds| shot)"
    r"|offer|giv|going|my |what |in |part )"
)
_REASON_STARTS = re.compile(rf",? (?={_BECAUSE})|(?:,? as|,? so|([,;])) (?={_EXPLAINS})")
_ASIDE = re.compile(
    rf" ?\((?!(?:[x\u00d7] ?)?(?:{_COUNT})(?: cards?)?\))([^()]*)\)?"
    r"|(?: ?\u2014| [-\u2013]+ (?!\d+(?:,|\.?$))) ?(.*)"
)
# A statement about anything but the writer or a card, known by its verb's ending.
_STATES = re.compile(rf"(?!@|i\b|{_JOINER})(?:(?!{_BECAUSE})\S+ ){{1,6}}?\w\w+(?:[^\Wsiu]s|ed) ")
_CONTRAST = re.compile(rf"^(?:but|however),? (?!th(?:at|is)|it |i will|i'll|i keep)(?={_EXPLAINS})")

# What no reason may hide: a change of mind, or further cards.
_TAKES_BACK = re.compile(
    r"^(?:but|however|or)\b|\b(?:no wait|actually|hmm+|oops|sorry"
    r"|(?:scratch|ignore|cancel|forget|disregard|change|make) (?:that|this|it|my)|changed my"
    r"|correction|i meant?|second thought|on reflection|never ?mind|reconsider|hold on|better yet"
    r"|let me (?:think|check|double)|i (?:won't|will not)\W*$"
    r"|take (?:that|it) back|except|minus|instead(?! of)|rather(?! than)"
    r"|(?:that|this)(?:'s| is| was| would be) (?:wrong|a mistake|bad|illegal|not right))\b"
    r"|\b(?:no|nope|wait)(?:[,.!]| ?[-\u2013\u2014] |$)"
)
_ADDS = re.compile(
    r"\b(?:(?<!this )(?<!it )also(?! keep)|plus|as well|add(?:s|ed|ing)?|includ\w+|throw(?:ing)? in"
    r"|(?:along|together) with|with (?:it|them)|too(?! (?!because|since|as|to)\w))\b"
)
_GIVES = re.compile(
    r"@.*\b(?:(?:it|they) (?:\w+ )?go(?:es)?|(?:in|into|to|of) (?:the|my) offer"
    r"|i offer$|(?:offer|give|trade|swap|discard|rid of) (?:it|them))\b"
    r"|\boffered\b.*@|(?<!if )\bi(?: will|'ll)?(?: now)? (?:offer|give) @"
)
# What shows an action to be one of several, or only weighed.
_BRANCHES = re.compile(r"(?m)^or\b|\b(?:if\b|otherwise|next|another|alternativ|example|observat)")
_WEIGHS = re.compile(
    r"\bbut\b|(?<!see )\bif\b"
    r"|^(?:that|this|it)(?: would| seems| loses| has| is|'s)\b(?! (?:the |my )?\w+est\b)"
)


def read_answer(game: Game, text: object, view: View | None) -> int:
    """The one action that a text names. Raises `ValueError` with a reason for its writer."""
    if not isinstance(text, str):
        raise ValueError(f"{brief(text)} is no text")
    if len(text) > MAX_ANSWER:
        raise ValueError(f"the answer has {len(text):,} characters; the limit is {MAX_ANSWER:,}")
    verb = rf"(?:{'|'.join(game.verbs)})\b(?!-)"
    first, *labelled = _LABEL.split(plain_text(text))
    answer = (labelled[-1] if labelled else first).strip()
    named, rest = _actions(game, answer, verb, view)
    if not named:
        verbs = ", ".join(game.verbs)
        raise ValueError(f"{brief(answer)} names no action; start with one of: {verbs}")
    for earlier in _still_standing(labelled):
        if re.match(_LEAD_IN + verb, earlier):
            named = _actions(game, earlier, verb, view)[0] | named
    if len(named) > 1:
        one, other, *_ = map(brief, named.values())
        raise ValueError(f"the answer names both {one} and {other}; give one action")
    [(action, words)] = named.items()
    under_heading = False
    for number, sentence in enumerate(each.lstrip("(") for each in rest if each):
        under_heading |= bool(_HEADING.match(sentence))
        remark = _CONTRAST.sub("", sentence) if number else sentence
        is_stated = under_heading and remark == sentence
        # Without a label or a heading, only a reason that does not weigh the action may follow it.
        is_last = re.match(_EXPLAINS, remark) and not _WEIGHS.search(remark)
        if (
            not (labelled or under_heading or is_last)
            or _TAKES_BACK.search(remark)
            or _is_unexplained(game, remark, words, is_stated)
        ):
            raise ValueError(
                f"{brief(sentence)} may change the action before it; give your reasons first, and "
                "end with the whole action"
            )
    return action


def _still_standing(labelled: list[str]) -> Iterator[str]:
    """Of labels and their texts in turn, the earlier texts, back to one that was replaced."""
    for label, earlier in zip(labelled[-2:0:-2], labelled[-3::-2], strict=True):
        is_taken_back = any(map(_TAKES_BACK.search, re.split(r"\n|(?<=\.) ", earlier)))
        if label == "final" or (is_taken_back and not _BRANCHES.search(earlier)):
            return
        yield earlier.strip()


def _actions(
    game: Game, answer: str, verb: str, view: View | None
) -> tuple[dict[int, str], list[str]]:
    """The actions that an answer names, with their words, and what it says after the last."""
    sentences, named, rest = _sentences(answer, verb), dict[int, str](), list[str]()
    failure, in_options = None, False
    while sentences:
        found = re.match(f"{_LEAD_IN}({verb}[^?]*)$", sentence := sentences.popleft())
        in_options |= bool(_OPTIONS.search(sentence))
        if not found or (in_options and not found.start(1)):
            rest.append(sentence)  # before the action this is reasoning, which may name any cards
            continue
        words, remarks = _action_and_remarks(game, found[1], sentences)
        try:
            named[game.parse_action(words, view)], rest, failure = words, remarks, None
        except ValueError as error:
            # Prose such as "Take care" may come before the action, or in a later paragraph.
            is_prose = not named or ("" in rest and not found.start(1))
            if not is_prose or re.match(r"\w+\W+(?:only )?[@#]", _outline(game, words)):
                raise
            rest.append(sentence)
            failure = None if named else error
    if failure:
        raise failure
    return named, rest


def _sentences(answer: str, verb: str) -> deque[str]:
    """An empty one stands for a blank line."""
    answer = re.sub(r"(\bnot|n't|\bi:?|\bor:?)\n+", r"\1 ", answer)  # no sentence ends so
    answer = re.sub(r"^offer\s+cards:", "offer:", answer)  # two keys of JSON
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
        more, *reason = _split_reason(game, line)
        lacks_count = len(re.findall(game.nouns, more)) > len(re.findall(_COUNT, more))
        for aside in map("".join, _ASIDE.findall(line)):
            outline = _outline(game, aside)
            goes_on = re.match(rf"(?:with )?[@#]|{_JOINER}|(?:or|but) ", outline)
            may_count = lacks_count and "#" in outline and (words or more).startswith("offer")
            remarks.append(aside if goes_on or may_count else f"because {aside}")
        words, remarks = f"{words}, {more}" if words else more, remarks + reason
        is_open = bool(re.search(rf"(?:{_JOINER}|:|^offer)$", words))
        while is_open and following and not following[0]:
            following.popleft()
        is_list |= is_open
        line = following[0] if following else ""
        listed = _outline(game, _split_reason(game, line)[0])
        is_cards = re.fullmatch(rf"(?:{_JOINER}|[@# .])+", listed)
        is_item = is_cards or (is_list and line and not re.match(_EXPLAINS, line))
        if reason or words.endswith((".", "!")):
            is_item = is_list and listed.startswith("@")
        if not is_item:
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


def _is_unexplained(game: Game, sentence: str, action: str, under_heading: bool) -> bool:
    """Whether a sentence after the action has a card or count that is no part of a reason."""
    heading = r"^(?:because )?(?:(?!keep)\w+: (?=.*[\w@#]))?"
    outline = re.sub(rf"{heading}|[^\w%@#]+$", "", _outline(game, sentence))
    if not re.search("[@#]", outline):
        return bool(re.match(rf"{_JOINER} ?(?:a |an |the |my )?\w+$", outline))  # perhaps misspelt
    if not (under_heading or re.match(_BECAUSE, sentence)):
        verbs = "|".join(game.verbs)
        proposes = (
            rf"\b(?:better(?! chance| odds| shot)|prefer|should|(?<!@ )(?:{verbs})(?: \w+)? [@#])"
        )
        explains = re.match(_EXPLAINS, sentence) or _STATES.match(outline)
        if not explains or re.search(proposes, outline):
            return True
    is_new = not any(noun[:4] in action for noun in re.findall(game.nouns, sentence))
    if "@" in outline and (_ADDS.search(outline) or (is_new and _GIVES.search(outline))):
        return True
    # In a reason, a card stands in a clause or goes on with that clause's list.
    parts = ["", "", *re.split(rf"((?: ?(?:{_JOINER}|\bor\b))+) ?", outline)]
    for before, joiner, part in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        in_list = before.endswith(("@", part)) and (joiner != ", and" or before in ("@", "#"))
        is_item = joiner and re.match(rf"with @|@ ?(?:{_BECAUSE}|as |[-\u2013\u2014])", part)
        if is_item or (part in ("@", "#") and not in_list):
            return True
    return False
