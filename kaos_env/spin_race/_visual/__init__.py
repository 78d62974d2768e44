"""The pictures and the controls of the race."""
