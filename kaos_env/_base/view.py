"""A dict whose keys can also be read as attributes."""

from typing import Any

from kaos_env.stored import picklable


@picklable
class View(dict[str, Any]):
    """A dict whose keys are also attributes, so `view["hand"]` is the same as `view.hand`.

    Decoded observations and `Batch.events` are `View` objects. A decoded observation of Kaos or
    Super Kaos also has the attribute `rules`, which is not a key. It contains the settings that the
    observation vector does not show, such as `ticks_per_round`.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the view has no {name!r}; it has {', '.join(self)}")
        return self[name]
