"""A parser that finds the action in a free-text answer from a person or a language model.

The parser skips to the end of the last thinking block, such as <think>...</think>. It then reads
the text after the last label, such as "Action:", or all the remaining text if there is no label.
That text must name exactly one action. An action under an earlier label must be the same, unless
the writer took it back or replaced it with a final answer. Remarks after the action may explain it,
but must not add to it or take it back. The regular expressions below define the English wording
that the parser recognises.

Several functions work on the *outline* of a sentence, in which `@` replaces each phrase that names
cards, and `#` replaces each count that stands alone. For example, "offer 2 teddy and a bike" has
the outline "offer @ and @". In the race, a spin's strength and direction take the place of cards.

A text agent sees the error messages in its next prompt, so changing them changes its behaviour.
"""

import re
from collections import deque
from collections.abc import Iterator

from kaos_env._base import View, short_repr

from .game import Game
from .markup import REASON_LABEL, plain_text

MAX_ANSWER_LENGTH = 100_000
_MAX_ACTION_LENGTH = 1000

# A label that introduces the answer, such as "action:" or "my final answer is".
_LABEL = re.compile(
    r"(?:^|(?<=[.!?] )|(?<=answer: )|(?<=[^\w\s',:)]) ?(?=[a-z ]{6,40}:))"
    r"(?:(?:so|therefore|thus|here is|here's|assistant:),? )?"
    r"(?:(final|my|your|the|next|chosen|best|optimal|recommended|suggested) ){0,3}"
    r"(?:action|answer)(?: is:? (?!to )| [-=] |(?: is)?(?::|$))",
    re.M,
)
# The words that may come before an action's verb, such as "so i will".
_LEAD_IN = (
    r"(?:(?:my |final )*(?:move|decision|choice|conclusion): )?"
    r"(?:(?:since|because|given|based on|as(?= i | my )) (?:(?!\bif |when |unless ).){1,200}?, "
    r"(?=i\b|the best|my )(?!.{0,20}offer (?:it|the[ms]e?)\b))?"
    r"(?:(?:so|therefore|thus|but|ok|okay|alright|sure),? )*"
    r"(?:let's |(?:the|my) (?:best )?(?:action|move) is(?: to|:) |(?:i think )?"
    r"i(?: will| would|'ll|'d|(?: choo?se| decide| would like|'d like| am going) to)? )?"
)
# A heading, such as "options:" or "avoid:", above actions that are listed but not chosen.
_OPTIONS_HEADING = re.compile(r"(?:\bnot|n't|avoid|could|options?(?: \w+)?):$")

# The counts, filler words and separators in a list of cards. `Game.nouns` matches the card names.
_COUNT = (
    r"(?<![\d.])x?\d+x?(?![.\d]*%|\.\d)|one|two|three|four|five|six|seven|eight"
    r"|all|both|pair|couple|twice|whole|another|nothing|everything"
)
_FILLER = "a|an|my|the|x|of|cards?|rival|more|other|spare|extra|last"
_JOINER = r"(?:[,;+&]|\b(?:and|plus|then)\b)"

# A heading that introduces a reason, such as "reason:" or "note:".
_REASON_HEADING = re.compile(
    rf"(?:{REASON_LABEL}|note|comment|confidence|strategy|keep|alternative(?: \w+)?)(?::|$) ?"
)
_BECAUSE = r"(?:because|since|so that|in order to|to(?! rival| player))\b"
# The start of an explanatory clause, such as "because", "this keeps" or "i need".
_EXPLANATION = (
    rf"{_BECAUSE}|{_REASON_HEADING.pattern}"
    r"|(?:(?:with )?this|that|these|it|they|which|by|not|hopefully|good luck)\b"
    r"|(?:keep|leav|break|hop|hold|avoid|aim|do)ing "
    r"|i(?:'ll)? (?:\w+ |don't |do not )?(?:have|hold|keep|need|want|hope)"
    r"(?! to (?!keep|avoid|get))\b"
    r"|(?:(?!(?:because|since|as|to|which|that|it) )[\w'-]++ ){1,8}?"
    r"(?:am|is|are|has|don't|gives|keeps|breaks|helps|avoids|maximi[sz]es),? "
    r"(?!(?:the |a |much )?(?:better|best)(?! chance| odds| shot)"
    r"|offer|giv|going|my |what |in |part )"
)
# The point in a line where a reason starts. A comma counts only if an explanation follows it.
_REASON_START = re.compile(rf",? (?={_BECAUSE})|(?:,? as|,? so|([,;])) (?={_EXPLANATION})")
# An aside: text in brackets or after a dash. A bare count, as in "teddy (2)", is not an aside.
_ASIDE = re.compile(
    rf" ?\((?!(?:[x\u00d7] ?)?(?:{_COUNT})(?: cards?)?\))([^()]*)\)?"
    r"|(?: ?\u2014| [-\u2013]+ (?!\d+(?:,|\.?$))) ?(.*)"
)
# An outline such as "nobody wants @": the subject is not "i" or a card, and the verb ends in "s" or
# "ed".
_STATEMENT = re.compile(rf"(?!@|i\b|{_JOINER})(?:(?!{_BECAUSE})\S+ ){{1,6}}?\w\w+(?:[^\Wsiu]s|ed) ")
# A leading "but" or "however" that only introduces an explanation.
_CONTRAST = re.compile(
    rf"^(?:but|however),? (?!th(?:at|is)|it |i will|i'll|i keep)(?={_EXPLANATION})"
)

# A change of mind, such as "no wait" or "actually". It is rejected even inside a reason.
_RETRACTION = re.compile(
    r"^(?:but|however|or)\b|\b(?:no wait|actually|hmm+|oops|sorry"
    r"|(?:scratch|ignore|cancel|forget|disregard|change|make) (?:that|this|it|my)|changed my"
    r"|correction|i meant?|second thought|on reflection|never ?mind|reconsider|hold on|better yet"
    r"|let me (?:think|check|double)|i (?:won't|will not)\W*$"
    r"|take (?:that|it) back|except|minus|instead(?! of)|rather(?! than)"
    r"|(?:that|this)(?:'s| is| was| would be) (?:wrong|a mistake|bad|illegal|not right))\b"
    r"|\b(?:no|nope|wait)(?:[,.!]| ?[-\u2013\u2014] |$)"
)
# Wording that adds cards to the action, such as "also". It is rejected in a remark that names a
# card, even if the remark is a reason.
_ADDS_CARDS = re.compile(
    r"\b(?:(?<!this )(?<!it )also(?! keep)|plus|as well|add(?:s|ed|ing)?|includ\w+|throw(?:ing)? in"
    r"|(?:along|together) with|with (?:it|them)|too(?! (?!because|since|as|to)\w))\b"
)
# Wording in an outline that says a card is given away, such as "@ is useless, so it goes".
_GIVES_CARDS = re.compile(
    r"@.*\b(?:(?:it|they) (?:\w+ )?go(?:es)?|(?:in|into|to|of) (?:the|my) offer"
    r"|i offer$|(?:offer|give|trade|swap|discard|rid of) (?:it|them))\b"
    r"|\boffered\b.*@|(?<!if )\bi(?: will|'ll)?(?: now)? (?:offer|give) @"
)
# Wording that presents an action as one of several alternatives, such as "if" or "otherwise".
_ALTERNATIVES = re.compile(
    r"(?m)^or\b|\b(?:if\b|otherwise|next|another|alternativ|example|observat)"
)
# Wording that shows the writer is only considering an action, such as "but" or "that would".
_HEDGE = re.compile(
    r"\bbut\b|(?<!see )\bif\b"
    r"|^(?:that|this|it)(?: would| seems| loses| has| is|'s)\b(?! (?:the |my )?\w+est\b)"
)


def parse_answer(game: Game, text: object, view: View | None) -> int:
    """Return the one action that `text` names.

    If `view` is given, the action must be legal for the seat with that decoded observation.

    Raises:
        ValueError: If the text does not clearly name exactly one action. The message is addressed
            to the writer of the text.
    """
    if not isinstance(text, str):
        raise ValueError(f"the answer must be a string; got {short_repr(text)}")
    if len(text) > MAX_ANSWER_LENGTH:
        raise ValueError(
            f"the answer has {len(text):,} characters; the limit is {MAX_ANSWER_LENGTH:,}"
        )
    verb = rf"(?:{'|'.join(game.verbs)})\b(?!-)"
    before_labels, *labelled = _LABEL.split(plain_text(text))
    answer = (labelled[-1] if labelled else before_labels).strip()
    actions, trailing = _find_actions(game, answer, verb, view)
    if not actions:
        verbs = ", ".join(game.verbs)
        raise ValueError(f"{short_repr(answer)} names no action; start with one of: {verbs}")
    for earlier in _unretracted_answers(labelled):
        if re.match(_LEAD_IN + verb, earlier):
            actions = _find_actions(game, earlier, verb, view)[0] | actions
    if len(actions) > 1:
        first, second, *_ = map(short_repr, actions.values())
        raise ValueError(f"the answer names both {first} and {second}; give one action")
    [(action, action_text)] = actions.items()
    under_heading = False
    for index, sentence in enumerate(part.lstrip("(") for part in trailing if part):
        under_heading |= bool(_REASON_HEADING.match(sentence))
        remark = _CONTRAST.sub("", sentence) if index else sentence
        # A sentence under a heading such as "reason:" may mention cards more freely. This does not
        # apply if a leading "but" or "however" was removed from the sentence.
        is_headed_reason = under_heading and remark == sentence
        # If the answer has no label and no such heading, only explanations may follow the action,
        # and they must not express doubt.
        is_explanation = re.match(_EXPLANATION, remark) and not _HEDGE.search(remark)
        if (
            not (labelled or under_heading or is_explanation)
            or _RETRACTION.search(remark)
            or _has_unexplained_cards(game, remark, action_text, is_headed_reason)
        ):
            raise ValueError(
                f"{short_repr(sentence)} comes after the action and might change it; give your "
                "reasons first, and end with the complete action"
            )
    return action


def _unretracted_answers(labelled: list[str]) -> Iterator[str]:
    """Yield the earlier labelled answers with which the last answer must agree, latest first.

    `labelled` has two items for each label: its adjective or None, and the text after the label.
    For "action: wait" followed by "final answer: pass", it is `[None, "wait", "final", "pass"]`.
    If the writer took an answer back or replaced it with a final answer, that answer and all
    earlier ones are left out.
    """
    for next_adjective, earlier in zip(labelled[-2:0:-2], labelled[-3::-2], strict=True):
        is_retracted = any(map(_RETRACTION.search, re.split(r"\n|(?<=\.) ", earlier)))
        if next_adjective == "final" or (is_retracted and not _ALTERNATIVES.search(earlier)):
            return
        yield earlier.strip()


def _find_actions(
    game: Game, answer: str, verb: str, view: View | None
) -> tuple[dict[int, str], list[str]]:
    """Find the actions that an answer names. `verb` is a pattern for the game's action verbs.

    Returns:
        A dict that maps each action to the text that names it, and the list of remarks and
        sentences that follow the last action.
    """
    sentences, actions, trailing = _split_sentences(answer, verb), dict[int, str](), list[str]()
    prose_error, in_options = None, False
    while sentences:
        match = re.match(f"{_LEAD_IN}({verb}[^?]*)$", sentence := sentences.popleft())
        in_options |= bool(_OPTIONS_HEADING.search(sentence))
        if not match or (in_options and not match.start(1)):
            # `trailing` starts again at each action, which drops the reasoning before that action.
            trailing.append(sentence)
            continue
        text, remarks = _split_action_and_remarks(game, match[1], sentences)
        try:
            actions[game.parse_action(text, view)], trailing, prose_error = text, remarks, None
        except ValueError as error:
            # Ordinary prose can start with an action verb, as in "Take care". Such prose is
            # allowed before the action, and after it if a blank line separates the two.
            is_prose = not actions or ("" in trailing and not match.start(1))
            if not is_prose or re.match(r"\w+\W+(?:only )?[@#]", _outline(game, text)):
                raise
            trailing.append(sentence)
            prose_error = None if actions else error
    if prose_error:  # no action was found, so the supposed prose was probably meant as the action
        raise prose_error
    return actions, trailing


def _split_sentences(answer: str, verb: str) -> deque[str]:
    """Split an answer into sentences. A blank line becomes an empty string."""
    answer = re.sub(r"(\bnot|n't|\bi:?|\bor:?)\n+", r"\1 ", answer)  # these cannot end a sentence
    answer = re.sub(r"^offer\s+cards:", "offer:", answer)  # from {"action": "offer", "cards": ...}
    sentences = re.split(rf"\n|(?<=[.!?]) |, (?=(?:so|but|therefore),? {_LEAD_IN}{verb})", answer)
    # At the start of a sentence, "wait" is usually an interjection. It is an action only if the
    # answer names no other action, and the first or last sentence is "wait", alone or with a
    # reason. Any other sentence that starts with "wait" becomes "oh wait ...", so that it does not
    # start with an action verb.
    has_other_action = any(re.match(rf"{_LEAD_IN}(?!wait){verb}", part) for part in sentences)
    first_and_last = () if has_other_action else (sentences[0], sentences[-1])
    wait_actions = [
        part for part in first_and_last if re.match(rf"wait(?:\.?$| \(|,? {_BECAUSE})", part)
    ]
    return deque(
        f"oh {s}" if s.startswith("wait") and s not in wait_actions else s for s in sentences
    )


def _split_action_and_remarks(
    game: Game, line: str, following: deque[str]
) -> tuple[str, list[str]]:
    """Split the line that starts an action into the action's text and a list of remarks.

    For example, "offer teddy because i need glasses" gives the text "offer teddy" and one remark.
    `following` contains the lines after `line`. Any of them that continue the action's list of
    cards are removed from `following` and added to the text.
    """
    text, remarks, is_list = "", [], False
    while True:
        if len(text) + len(line) > _MAX_ACTION_LENGTH:
            raise ValueError(f"{short_repr(text or line)} is too long for an action")
        line_text, *reason = _split_reason(game, line)
        lacks_count = len(re.findall(game.nouns, line_text)) > len(re.findall(_COUNT, line_text))
        for aside in map("".join, _ASIDE.findall(line)):
            outline = _outline(game, aside)
            continues_action = re.match(rf"(?:with )?[@#]|{_JOINER}|(?:or|but) ", outline)
            may_be_count = (
                lacks_count and "#" in outline and (text or line_text).startswith("offer")
            )
            # The prefix "because" marks an aside as a reason, unless it might belong to the action.
            remarks.append(aside if continues_action or may_be_count else f"because {aside}")
        text, remarks = f"{text}, {line_text}" if text else line_text, remarks + reason
        is_unfinished = bool(re.search(rf"(?:{_JOINER}|:|^offer)$", text))
        while is_unfinished and following and not following[0]:
            following.popleft()
        is_list |= is_unfinished
        line = following[0] if following else ""
        next_outline = _outline(game, _split_reason(game, line)[0])
        is_only_cards = re.fullmatch(rf"(?:{_JOINER}|[@# .])+", next_outline)
        continues_list = is_only_cards or (is_list and line and not re.match(_EXPLANATION, line))
        if reason or text.endswith((".", "!")):
            continues_list = is_list and next_outline.startswith("@")
        if not continues_list:
            if re.search(rf"{_JOINER}$", text):
                raise ValueError(f"{short_repr(text)} seems unfinished; give the complete action")
            return re.sub(r"[^\w)]+$", "", text), remarks
        following.popleft()


def _split_reason(game: Game, line: str) -> list[str]:
    """Remove the asides from a line, and return `[text]` or `[text, reason]`."""
    for match in _REASON_START.finditer(line := _ASIDE.sub("", line)):
        reason = line[match.end() :]
        # A card or count after a comma or semicolon continues a list, and is not a reason.
        if not (match[1] and _outline(game, reason).startswith(("@", "#"))):
            return [line[: match.start()], reason]
    return [line]


def _outline(game: Game, sentence: str) -> str:
    """Return the sentence's outline, with `@` for cards or a spin, and `#` for a lone count."""
    marked = re.sub(rf"(?<![a-z])(?:{game.nouns})\b", "@", sentence)
    marked = re.sub(rf"\b(?:{_COUNT})\b", "#", marked)
    word = rf"(?:[@#]|\b(?:{_FILLER})\b)"
    phrase = rf"{word}(?:[ :\u00d7(]*+{word}\)?)*+"
    return re.sub(phrase, lambda m: "@" if "@" in m[0] else "#" if "#" in m[0] else m[0], marked)


def _has_unexplained_cards(game: Game, sentence: str, action: str, is_headed_reason: bool) -> bool:
    """Return whether a sentence after the action names a card or count that might change it.

    `action` is the text of the action. `is_headed_reason` is whether the sentence stands under a
    heading such as "reason:".
    """
    heading = r"^(?:because )?(?:(?!keep)\w+: (?=.*[\w@#]))?"
    outline = re.sub(rf"{heading}|[^\w%@#]+$", "", _outline(game, sentence))
    if not re.search("[@#]", outline):
        # A single word after "and" or a comma may be a misspelt card.
        return bool(re.match(rf"{_JOINER} ?(?:a |an |the |my )?\w+$", outline))
    if not (is_headed_reason or re.match(_BECAUSE, sentence)):
        # The sentence must read like an explanation, and must not propose another action.
        verbs = "|".join(game.verbs)
        proposes = (
            rf"\b(?:better(?! chance| odds| shot)|prefer|should|(?<!@ )(?:{verbs})(?: \w+)? [@#])"
        )
        explains = re.match(_EXPLANATION, sentence) or _STATEMENT.match(outline)
        if not explains or re.search(proposes, outline):
            return True
    has_only_new_cards = not any(noun[:4] in action for noun in re.findall(game.nouns, sentence))
    if "@" in outline and (
        _ADDS_CARDS.search(outline) or (has_only_new_cards and _GIVES_CARDS.search(outline))
    ):
        return True
    # A reason may name cards inside a clause, as in "i hold @ and @". A card that stands alone, as
    # in "it is useless, and @", might be meant as a part of the action.
    parts = ["", "", *re.split(rf"((?: ?(?:{_JOINER}|\bor\b))+) ?", outline)]
    for previous, joiner, part in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        in_clause = previous.endswith(("@", part)) and (joiner != ", and" or previous in ("@", "#"))
        adds_card = joiner and re.match(rf"with @|@ ?(?:{_BECAUSE}|as |[-\u2013\u2014])", part)
        if adds_card or (part in ("@", "#") and not in_clause):
            return True
    return False
