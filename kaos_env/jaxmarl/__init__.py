"""The JaxMARL interface.

The games run in the same compiled engine as in every other interface, on the CPU. JAX calls the
engine through a callback, which handles all the games of a `vmap` at once.
"""

import io
import sys

from kaos_env.stored import publish

# Importing JaxMARL 0.2 sets `sys.stdout` and `sys.stderr` to the process's original streams, which
# silences a notebook. It then prints two lines, which would corrupt a program's JSON output.
_streams = {name: vars(sys)[name] for name in ("stdout", "stderr", "__stdout__")}
try:
    vars(sys).update(stdout=io.StringIO(), __stdout__=io.StringIO())
    from ._env import Env, State, make
except ModuleNotFoundError as error:
    advice = "install kaos-env with its jax extra, or run: pip install jaxmarl"
    raise ModuleNotFoundError(f"kaos_env.jaxmarl needs JaxMARL; {advice}") from error
finally:
    vars(sys).update(_streams)

__all__ = ["Env", "State", "make"]
publish(__name__, Env, State, make)
