"""What all games' agents share: bots' base class, networks in NumPy, and loading by name."""

from .encoder import Encoder, Tags
from .loading import load, load_policy, names, split_name, stored_game, training_pool
from .network import WEIGHTS_FILE, WEIGHTS_FORMAT, Network, NetworkConfig, NotFinite, read_network
from .roster import Bot, Roster, roster_of
from .softmax import Floats, masked_softmax, masked_sums, part_logits
