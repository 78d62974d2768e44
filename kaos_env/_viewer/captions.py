"""Text captions for the steps of a replay.

The *viewer* is the seat whose view is shown, or None for a spectator. A caption contains only what
the viewer is allowed to know.
"""

import re
from typing import Any

from kaos_env._base import View
from kaos_env._core import NOBODY, InnerBatch

from .watching import ReplayView


class Captioner:
    """A writer of captions. The web page shows a caption under each step's image.

    It parses the game's `ansi` render, which must have the following format:

    - The first line is `title: phase`.
    - The text ends with one line for each seat.
    - In a seat's line, everything after the first semicolon is public information.
    """

    def __init__(self, replay: ReplayView) -> None:
        self._replay, self._game, self._viewer = replay, replay.game, replay.artist.options.viewer
        self._batch = InnerBatch(replay.game, 1, autoreset=False)
        self._batch.reset(0)
        self._observations = self._observe_acting_seats(replay.first - 1) if replay.first else {}
        """The decoded observation of each seat that has to act after the last captioned step."""

    def caption(self, step: int, headline: str) -> dict[str, Any]:
        """Return the caption for the position after `step` steps.

        Call this method for each step in order, starting with the first step that is shown.

        Args:
            step: The number of steps played.
            headline: The headline of the step's image. If it is empty, the game's phase is used.

        Returns:
            A dict with the headline (`news`), any stall or step-limit notice (`notice`), a
            description of the position (`position`), and a list `seats`. For each seat, that list
            gives the last action (`chose`), its outcome (`result`) and the most probable next
            actions (`next`).
        """
        record, seats = self._replay.records[step], range(self._game.num_players)
        text = re.sub(r"\[.*?\]\s+", "", self._game.text(record))  # remove the lanes' ASCII art
        # Turn "player_0 3/30 on teddy 2 glass" into "... is at 3 of 30 on teddy, with 2 glass".
        text = re.sub(r"( on \w+) +", r"\1, with ", re.sub(r" +(\d+)/", r" is at \1 of ", text))
        lines = text.replace("_", " ").splitlines()
        position = "\n\n".join(lines)
        previous_observations, self._observations = (
            self._observations,
            self._observe_acting_seats(step),
        )
        rows = [
            {
                "chose": self._describe_choice(step, seat, previous_observations[seat])
                if seat in previous_observations
                else "",
                "result": lines[seat - len(seats)].partition("; ")[2],
                "next": self._describe_likeliest_actions(step, seat, self._observations.get(seat)),
            }
            for seat in seats
        ]
        if self._viewer is not None:
            observation = self._game.decode(self._batch.observation[0, self._viewer])
            description = self._game.describe_observation(observation)
            position = with_seat_numbers(description, self._viewer, len(seats))
        notice = self._replay.stalls[step]
        if record["over"] and record["winner"] == NOBODY:
            notice = f"Out of steps, with no winner. {notice}".strip()
        headline = headline or lines[0].partition(": ")[2]
        return {"news": headline, "notice": notice, "seats": rows, "position": position}

    def _observe_acting_seats(self, step: int) -> dict[int, View]:
        """Load `step` into the batch, and return the decoded observation of each seat to act."""
        self._batch.records[0] = self._replay.records[step]
        self._batch.observe()
        seats = self._batch.deciding[0].nonzero()[0].tolist()
        return {seat: self._game.decode(self._batch.observation[0, seat]) for seat in seats}

    def _describe_choice(self, step: int, seat: int, observation: View) -> str:
        """Describe the action that a seat played in `step`, unless the viewer cannot see it."""
        if self._viewer not in (None, seat) and self._game.hides_information:
            return ""
        return self._describe_action(
            int(self._replay.records[step]["event_action"][seat]), seat, observation
        )

    def _describe_likeliest_actions(
        self, step: int, seat: int, observation: View | None
    ) -> list[tuple[int, str]] | str:
        """Return a seat's most probable next actions as `(percent, description)` pairs.

        If there are no actions to show, return the text to show instead, such as "waits" for a seat
        that has no decision. At the end of the replay, return an empty string.
        """
        if step == len(self._replay.records) - 1:
            return ""
        if observation is None:
            return "waits"
        if self._viewer not in (None, seat):
            return f"hidden from player {self._viewer}"
        likeliest_actions = self._replay.likeliest_actions[step].get(seat, ())
        described = [
            (percent, self._describe_action(action, seat, observation))
            for action, percent in likeliest_actions
        ]
        return described or "no probabilities from this player"

    def _describe_action(self, action: int, seat: int, observation: View) -> str:
        description = self._game.describe_action(action, observation)
        return with_seat_numbers(description, seat, self._game.num_players)


def with_seat_numbers(description: str, seat: int, players: int) -> str:
    """Rewrite a text for `seat` so that it names players by seat number, as the images do.

    For example, in a text for seat 2 of 6, `rival 1` becomes `player 3`.
    """

    def player(rival: re.Match[str]) -> str:
        word = "Player" if rival[1] == "R" else "player"
        return f"{word} {(seat + int(rival[2])) % players}"

    return re.sub(r"([Rr])ival (\d)", player, description)
