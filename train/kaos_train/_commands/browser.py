"""Helpers of `watch` and `play`: opening the browser, and the folder for their files."""

import os
import sys
import threading
import webbrowser
from pathlib import Path

from kaos_train._reports import check_output

REPLAY_FOLDER = "replays"
_START_SECONDS = 2


def replay_folder() -> Path:
    """Create the folder for replays, check that it can be written to, and return it."""
    return check_output(Path(REPLAY_FOLDER, "game")).parent


def open_in_browser(address: str) -> bool:
    """Open an address in the user's browser. Return False if there is no browser to open."""
    # Without a display, Python would start a text browser, which cannot show the page.
    if sys.platform == "linux" and not os.environ.keys() & {
        "DISPLAY",
        "WAYLAND_DISPLAY",
        "BROWSER",
    }:
        return False
    # For some browsers, `webbrowser.open` returns only when they exit.
    opened: list[bool] = []
    thread = threading.Thread(target=lambda: opened.append(webbrowser.open(address)), daemon=True)
    thread.start()
    thread.join(_START_SECONDS)
    return opened != [False]
