"""Sampling of a position from an observation of version 1, which shows the rivals' last swaps.

The swaps guide the simulation in `_resample_hands.py`. A rival who has not swapped in this round
still holds the hand that it showed, and each observed swap happens with its true partner and size.
"""

from kaos_env._core import NOBODY, RESAMPLE_OK, ScratchBuffer, read_field_at
from kaos_env._jit import Record, inline, packed, single_entry

from ._observation import Observation
from ._observation_v1 import AT
from ._resample import resample_with_swaps
from ._resample_hands import MAX_SIMULATED_TICKS, NOT_THIS_ROUND, SeenSwaps
from ._rules import Rules, sample_cards


@inline
def resample(game: Record, all_rules: Rules, obs: Observation, scratch: ScratchBuffer) -> int:
    """Do what version 0's `resample` does, and also reproduce the rivals' last swaps."""
    rules: Record = all_rules[0]
    ticks_left = read_field_at(obs, AT.ticks_left, 0)
    ticks_played = rules.ticks_per_round - ticks_left if ticks_left > 0 else 0
    partners = sizes = ages = 0
    for seat in range(1, game.players):
        partner, size, age = _observed_swap(obs, seat)
        if partner >= game.players or partner == seat or (partner == NOBODY) != (size == 0):
            # With another number of players, that field is the one to report.
            fits = read_field_at(obs, AT.num_players, 0) == game.players
            return int(AT.rival_swap_partner.start if fits else AT.num_players.start)
        if size and age < ticks_played:
            partners |= single_entry(seat, partner)
            sizes |= single_entry(seat, size)
            ages |= single_entry(seat, min(age, MAX_SIMULATED_TICKS - 1))
        else:
            ages |= single_entry(seat, NOT_THIS_ROUND)
    status = resample_with_swaps(game, rules, obs, scratch, SeenSwaps(partners, sizes, ages))
    if status == RESAMPLE_OK:
        for seat in range(1, game.players):
            _record_swap(game, obs, seat)
    return status


@inline
def _observed_swap(obs: Observation, seat: int) -> tuple[int, int, int]:
    """Return the partner, the size and the age of a rival's last swap."""
    return (
        read_field_at(obs, AT.rival_swap_partner, seat - 1),
        read_field_at(obs, AT.rival_swap_size, seat - 1),
        read_field_at(obs, AT.rival_swap_age, seat - 1),
    )


@inline
def _record_swap(game: Record, obs: Observation, seat: int) -> None:
    """Store a rival's observed swap. The swaps of the seats before it must already be stored.

    The cards mirror those of the partner, if it was the partner's last swap too. Otherwise, they
    are those of the simulated swap if that matches, or else a sample from the two hands.
    """
    partner, size, age = _observed_swap(obs, seat)
    gave, got = packed.load(game.swap_gave[seat]), packed.load(game.swap_got[seat])
    if partner == NOBODY:
        gave = got = 0
    elif (
        partner < seat
        and game.swap_partners[partner] == seat
        and game.swap_ages[partner] == age
        and packed.total(packed.load(game.swap_got[partner])) == size
    ):
        gave, got = packed.load(game.swap_got[partner]), packed.load(game.swap_gave[partner])
    elif game.swap_partners[seat] != partner or packed.total(gave) != size:
        gave = sample_cards(game, packed.load(game.hands[partner]), size)
        got = sample_cards(game, packed.load(game.hands[seat]), size)
    game.swap_partners[seat], game.swap_ages[seat] = partner, age
    packed.store(game.swap_gave[seat], gave)
    packed.store(game.swap_got[seat], got)
