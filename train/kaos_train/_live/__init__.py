"""The server of `kaos play`, at which people play in their browsers.

The server runs the engine and the clock. A browser only shows what it is sent, and sends back what
its person selects.
"""

from .addresses import qr_text
from .config import TableConfig
from .server import Server
