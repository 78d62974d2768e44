"""A dict whose keys can also be read as attributes."""

from typing import Any

from kaos_env.stored import picklable


@picklable
class View(dict[str, Any]):
    """A decoded observation. `view["hand"]` and `view.hand` are the same.

    In the Kaos games, `view.rules` has the settings that no observation holds. It is no key.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the view has no {name!r}; it has {', '.join(self)}")
        return self[name]
