"""A network's architecture, as configs and weights files give it."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from kaos_env._base import BadValue, Schema, Whole, unknown
from kaos_env._core import game_type

from .encoder import Encoder
from .roster import roster_of

OWN = "own"
"""The kind of a torch module of the user's."""

Widths = Annotated[tuple[Annotated[Whole, Field(ge=1, le=4096)], ...], Field(max_length=8)]


class NetworkConfig(Schema):
    """Two ReLU MLPs, one for the policy and one for the value, and a memory that both may read."""

    kind: Annotated[str, StringConstraints(to_lower=True)] = "mlp"
    layers: Widths = (128, 128)
    value_layers: Widths = (128, 128)
    hide: tuple[str, ...] = ()
    """Fields of the observation that the network reads as 0."""
    memory: Annotated[Whole, Field(ge=0, le=4096)] = 0
    critic: Literal["observation", "state"] = "observation"
    """With `state`, the value's MLP reads the whole truth too."""

    def encoder(self, game: str) -> Encoder:
        kinds: dict[str, type[Encoder]] = {"mlp": Encoder, **roster_of(game).networks, OWN: Encoder}
        if self.kind not in kinds:
            raise BadValue(unknown("network kind", self.kind, kinds), ("kind",))
        return kinds[self.kind](game_type(game), self.hide)

    def truth_width(self, encoder: Encoder) -> int:
        return encoder.truth_size() if self.critic == "state" else 0

    def widths(self, encoder: Encoder) -> dict[str, tuple[int, ...]]:
        """The layer sizes of each MLP of ours, from its input to its output."""
        inputs, outputs = encoder.sizes()
        truth = self.truth_width(encoder)
        value = inputs + self.memory + truth, *self.value_layers, 1
        if self.kind == OWN:
            return {"value": value} if truth else {}
        widths = {"policy": (inputs + self.memory, *self.layers, outputs), "value": value}
        return widths | ({"memory": (inputs, self.memory, 2 * self.memory)} if self.memory else {})
