"""Finds the source files that a module's kernels may be built from."""

import ast
import functools
import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_DEFINITION = re.compile(rb"\n\n\n(?:@|def |class )")


def sources_of(module: str) -> list[bytes]:
    """The text of a module and of all that it imports, directly or not, outside its functions.

    It follows imports within the module's own top package, and into those named `kaos_*`.
    """
    modules, own = [module] if _path(module) else [], _top(module)
    for name in modules:
        ours = (new for new in _imports(name) if new.startswith("kaos_") or _top(new) == own)
        modules += [new for new in ours if new not in modules and _path(new)]
    return [_text(name) for name in modules]


def _top(module: str) -> str:
    return module.partition(".")[0]


@functools.cache
def _path(module: str) -> Path | None:
    """A module's file, found from its top package, since it may not be imported yet."""
    if not (file := getattr(sys.modules.get(_top(module)), "__file__", None)):
        return None
    base = Path(file).parent.joinpath(*module.split(".")[1:])
    candidates = [base / "__init__.py", base.with_suffix(".py")] if "." in module else [Path(file)]
    return next(filter(Path.is_file, candidates), None)


@functools.cache
def _text(module: str) -> bytes:
    return (_path(module) or Path()).read_bytes()


@functools.cache
def _imports(module: str) -> list[str]:
    """The absolute names that a module's imports may load. Some are attributes, and no modules."""
    text, path = _text(module), _path(module) or Path()
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    # Parsing whole files would add a tenth to the start-up time, so it stops after the last import.
    end = _DEFINITION.search(text, text.rfind(b"import"))
    try:
        tree = ast.parse(text[: end and end.start()])
    except SyntaxError:  # the cut fell in a string
        tree = ast.parse(text)
    return list(dict.fromkeys(_imported_names(tree, package)))


def _imported_names(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        for alias in node.names:  # `import a.b` also gives access to all that `a` has imported
            parts = alias.name.split(".")
            yield from (".".join(parts[: length + 1]) for length in range(len(parts)))
    elif isinstance(node, ast.ImportFrom):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING":
        yield from _imported_names(ast.Module(node.orelse, []), package)
    elif not isinstance(node, ast.FunctionDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imported_names(child, package)
