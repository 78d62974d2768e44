"""Pictures, windows, GIFs and play for any game. Importing a module here loads pygame."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # else SIGTERM would only close the window
