"""The training presets, as YAML files that `importlib.resources` reads."""
