"""A dict whose keys can also be read as attributes."""

from typing import Any

from kaos_env.stored import picklable


@picklable
class View(dict[str, Any]):
    """A dict whose keys are also attributes, so `view["hand"]` is the same as `view.hand`.

    Decoded observations and `Batch.events` are `View` objects. A decoded observation of Kaos or
    Super Kaos also has the attribute `rules`, which is not a key. It contains the rule settings,
    such as `ticks_per_round`, which the observations of version 0 do not show.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the view has no {name!r}; it has {', '.join(self)}")
        return self[name]
