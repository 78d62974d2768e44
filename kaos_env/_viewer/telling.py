"""A replay's steps in the game's own words, with only what the viewer may know."""

import re
from typing import Any

from kaos_env._base import View
from kaos_env._core import NOBODY, InnerBatch

from .watching import ReplayView


class Teller:
    """Reads a game's `ansi` view, which has the title and the phase on its first line.

    It ends with a line for each seat, in which all that follows a semicolon is seen by everyone.
    """

    def __init__(self, view: ReplayView) -> None:
        self._view, self._game, self._viewer = view, view.game, view.artist.options.viewer
        self._batch = InnerBatch(view.game, 1, autoreset=False)
        self._batch.reset(0)
        self._now = self._deciders(view.first - 1) if view.first else {}

    def tell(self, step: int, news: str) -> dict[str, Any]:
        """What led to the position after `step` steps, and what is likely to follow.

        Call it for each step in order, from the view's first.
        """
        record, seats = self._view.records[step], range(self._game.num_players)
        text = re.sub(r"\[.*?\]\s+", "", self._game.text(record))  # without its drawn lanes
        text = re.sub(r"( on \w+) +", r"\1, with ", re.sub(r" +(\d+)/", r" is at \1 of ", text))
        lines = text.replace("_", " ").splitlines()
        position = "\n\n".join(lines)
        before, self._now = self._now, self._deciders(step)
        rows = [
            {
                "chose": self._choice(step, seat, before[seat]) if seat in before else "",
                "result": lines[seat - len(seats)].partition("; ")[2],
                "next": self._likeliest(step, seat, self._now.get(seat)),
            }
            for seat in seats
        ]
        if self._viewer is not None:
            seen = self._game.decode(self._batch.observation[0, self._viewer])
            words = self._game.describe_observation(seen)
            position = with_seat_numbers(words, self._viewer, len(seats))
        notice = self._view.stalls[step]
        if record["over"] and record["winner"] == NOBODY:
            notice = f"Out of steps, with no winner. {notice}".strip()
        news = news or lines[0].partition(": ")[2]
        return {"news": news, "notice": notice, "seats": rows, "position": position}

    def _deciders(self, step: int) -> dict[int, View]:
        """What each seat with a choice sees. The batch is left at this step."""
        self._batch.records[0] = self._view.records[step]
        self._batch.observe()
        seats = self._batch.deciding[0].nonzero()[0].tolist()
        return {seat: self._game.decode(self._batch.observation[0, seat]) for seat in seats}

    def _choice(self, step: int, seat: int, seen: View) -> str:
        if self._viewer not in (None, seat) and self._game.hides_information:
            return ""
        return self._action(int(self._view.records[step]["event_action"][seat]), seat, seen)

    def _likeliest(self, step: int, seat: int, seen: View | None) -> list[tuple[int, str]] | str:
        """Percentages with their actions, or why there are none."""
        if step == len(self._view.records) - 1:
            return ""
        if seen is None:
            return "waits"
        if self._viewer not in (None, seat):
            return f"hidden from player {self._viewer}"
        odds = self._view.top_actions[step].get(seat, ())
        told = [(percent, self._action(action, seat, seen)) for action, percent in odds]
        return told or "no probabilities from this player"

    def _action(self, action: int, seat: int, seen: View) -> str:
        words = self._game.describe_action(action, seen)
        return with_seat_numbers(words, seat, self._game.num_players)


def with_seat_numbers(words: str, seat: int, players: int) -> str:
    """A seat's words, with its rivals numbered as the picture shows them."""

    def player(rival: re.Match[str]) -> str:
        word = "Player" if rival[1] == "R" else "player"
        return f"{word} {(seat + int(rival[2])) % players}"

    return re.sub(r"([Rr])ival (\d)", player, words)
