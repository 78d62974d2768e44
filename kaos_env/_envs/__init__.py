"""The PettingZoo and Gymnasium environments, and their registration."""

from .aec import AECGame
from .parallel import ParallelGame
from .registration import register_games
from .sub_env import SubEnv, make_renderers, set_attribute
