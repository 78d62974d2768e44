"""Agent code that all games share: the bot base class, NumPy networks, search and loading."""

from .advice_rules import AdviceRules, Dilemma
from .encoder import Encoder
from .growing import can_grow, grown_weights
from .head import (
    FeatureIds,
    Head,
    PolicyInputs,
    SoftmaxWorkspace,
    action_logits,
    add_gradient,
    choose_actions,
    legal_logits,
    softmax,
    softmax_scratch,
    vector_sum,
    workspace_in,
)
from .libraries import MissingLibrary, require_libraries, require_torch
from .loading import (
    STRONGEST,
    as_rivals,
    is_import_path,
    load,
    load_policy,
    load_weights,
    names,
    needs_import,
    split_name,
    stored_game,
    training_pool,
)
from .mlp import (
    BLOCK,
    Floats,
    Mlp,
    activations_for,
    add_product,
    block_matrix,
    forward,
    outputs_of,
    pack_mlp,
    run_mlp,
    set_inputs,
    set_layers,
)
from .network import (
    WEIGHTS_FILE,
    WEIGHTS_FORMAT,
    BaseNetwork,
    Network,
    NotFinite,
    RecurrentNetwork,
    next_recurrent_state,
)
from .network_config import CUSTOM_KIND, NetworkConfig
from .own_network import (
    ModuleFactory,
    OwnNetwork,
    OwnRecurrentNetwork,
    call_module,
    initial_module_state,
    make_module,
)
from .rollouts import (
    MAX_ROLLOUTS,
    FloatArray,
    Rollouts,
    Until,
    actions_by_probability,
    policy_probs,
    select_candidate,
)
from .roster import Bot, Roster, Shipped, roster_of
from .search import Search, SearchOptions, make_search
from .simulated_seats import SimulatedSeats, check_rival_count
from .weights import make_network, read_network
