"""The description of a network's architecture, as used in configs and weights files."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from kaos_env._base import BadValue, Schema, WholeNumber, unknown_name_message
from kaos_env._core import game_type

from .encoder import Encoder
from .roster import roster_of

CUSTOM_KIND = "own"
"""The network kind that stands for a custom torch module."""

Widths = Annotated[tuple[Annotated[WholeNumber, Field(ge=1, le=4096)], ...], Field(max_length=8)]


class NetworkConfig(Schema):
    """The architecture of a network: a policy MLP, a value MLP and an optional recurrent cell.

    Both MLPs use ReLU, and both read the recurrent state if there is one.
    """

    kind: Annotated[str, StringConstraints(to_lower=True)] = "mlp"
    layers: Widths = (128, 128)
    value_layers: Widths = (128, 128)
    hide: tuple[str, ...] = ()
    """Observation fields that are set to 0 before the network reads them."""
    memory: Annotated[WholeNumber, Field(ge=0, le=4096)] = 0
    """Size of the recurrent state. 0 gives a feed-forward network."""
    critic: Literal["observation", "state"] = "observation"
    """`state` gives a centralised critic: the value MLP also reads the global state."""

    def encoder(self, game: str) -> Encoder:
        """Create the encoder of this network kind for the named game."""
        kinds: dict[str, type[Encoder]] = {
            "mlp": Encoder,
            **roster_of(game).networks,
            CUSTOM_KIND: Encoder,
        }
        if self.kind not in kinds:
            raise BadValue(unknown_name_message("network kind", self.kind, kinds), ("kind",))
        encoder = kinds[self.kind](game_type(game), self.hide)
        if encoder.memory_size and self.memory:
            raise BadValue(f"memory must be 0, because {self.kind} has its own memory", ("memory",))
        return encoder

    def critic_state_width(self, encoder: Encoder) -> int:
        """Return how many inputs the critic takes from the global state (0 unless centralised)."""
        return encoder.state_size() if self.critic == "state" else 0

    def widths(self, encoder: Encoder) -> dict[str, tuple[int, ...]]:
        """Return the layer sizes, from input to output, of the MLPs that kaos-env builds.

        The keys are `policy` and `value`. A recurrent network also has `memory`, the MLP that
        computes its cell's update gate and candidate state. For a custom torch module, kaos-env
        builds only `value`, and only if the critic is centralised.
        """
        inputs, outputs = encoder.sizes()
        state_inputs = self.critic_state_width(encoder)
        value_widths = inputs + self.memory + state_inputs, *self.value_layers, 1
        if self.kind == CUSTOM_KIND:
            return {"value": value_widths} if state_inputs else {}
        widths = {"policy": (inputs + self.memory, *self.layers, outputs), "value": value_widths}
        return widths | ({"memory": (inputs, self.memory, 2 * self.memory)} if self.memory else {})
