"""What all games' agents share: bots' base class, networks in NumPy, and loading by name."""

from .encoder import Encoder
from .head import Floats, Head, Room, Tags, add_gradient, choose_actions, room_for, softmax
from .libraries import MissingLibrary, require, require_torch
from .loading import (
    load,
    load_policy,
    load_weights,
    names,
    names_an_import,
    names_code,
    split_name,
    stored_game,
    training_pool,
)
from .network import WEIGHTS_FILE, WEIGHTS_FORMAT, BaseNetwork, Network, NotFinite, RecurrentNetwork
from .network_config import OWN, NetworkConfig
from .own_network import (
    MakeModule,
    OwnNetwork,
    OwnRecurrentNetwork,
    call_module,
    initial_memory,
    make_module,
)
from .rollouts import MAX_ROLLOUTS, Figures, Rollouts, chances, choose, likeliest
from .roster import Bot, Roster, Shipped, roster_of
from .search import Search
from .weights import make_network, read_network
