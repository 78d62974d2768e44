"""Finds the source files that a module's kernels may be built from."""

import ast
import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_STATEMENT_START = re.compile(rb"\n(?=[\w@])(?!else|elif|except|finally)")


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


def _path(module: str) -> str | None:
    return _files(_top(module)).get(module) if _top(module) in sys.modules else None


@functools.cache
def _files(top: str) -> dict[str, str]:
    """The file of each module of a package. It lists folders, as not all are imported yet."""
    file = getattr(sys.modules[top], "__file__", None) or ""
    if not file.endswith("__init__.py"):
        return {top: file}
    files, root = {}, os.path.dirname(file)
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name != "__pycache__"]
        package = top + folder.removeprefix(root).replace(os.sep, ".")
        for name in (name for name in names if name.endswith(".py")):
            files[f"{package}.{name[:-3]}".removesuffix(".__init__")] = os.path.join(folder, name)
    return files


@functools.cache
def _text(module: str) -> bytes:
    return Path(_path(module) or "").read_bytes()


@functools.cache
def _imports(module: str) -> list[str]:
    """The absolute names that a module's imports may load. Some are attributes, and no modules."""
    text, is_package = _text(module), str(_path(module)).endswith("__init__.py")
    package = module if is_package else module.rpartition(".")[0]
    # Parsing whole files would add a tenth to the start-up time.
    outer = (s for s in _STATEMENT_START.split(text) if not s.startswith((b"def ", b"class ")))
    try:
        tree = ast.parse(b"\n".join(statement for statement in outer if b"import " in statement))
    except SyntaxError:  # a cut fell in a string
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
