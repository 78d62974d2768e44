"""The web page that shows replays and live games, and the data that it is given.

The page's own files are in `static/`. `static/types.d.ts` describes the data for its scripts.
"""

from .page import FASTEST, SLOWEST, live_page, replay_page
from .story import Story, describe_game, with_mentions
