"""A Sphinx extension that lists the options of each command, and hides private module paths."""

import inspect
from typing import Any

import typer
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from kaos_train._cli import app as kaos


class Commands(SphinxDirective):
    """The directive `kaos-commands`, which adds a help section for each command that it lists."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        group: Any = typer.main.get_command(kaos)
        names = " ".join(self.content).split()
        return [_section(f"kaos {name}", group.commands[name]) for name in names]


def _argument_label(argument: Any) -> str:
    """Return a positional argument as the manual writes it, without Typer's braces and types."""
    return str(argument.metavar) + (" ..." if argument.nargs != 1 else "")


def _section(name: str, command: Any) -> nodes.section:
    context = typer.Context(command, info_name=name)
    arguments = {p: _argument_label(p) for p in command.params if p.param_type_name == "argument"}
    pieces = [label if p.required else f"[{label}]" for p, label in arguments.items()]
    usage = " ".join([name, "[OPTIONS]", *pieces])
    section = nodes.section("", nodes.title(text=name), ids=[nodes.make_id(name)])
    section += nodes.literal_block(text=usage, language="text")
    section += [nodes.paragraph(text=text) for text in inspect.cleandoc(command.help).split("\n\n")]
    options = nodes.definition_list()
    for parameter in command.params:
        flag, help_text = parameter.get_help_record(context)
        term = nodes.term("", "", nodes.literal(text=arguments.get(parameter, flag)))
        definition = nodes.definition("", nodes.paragraph(text=help_text))
        options += nodes.definition_list_item("", term, definition)
    section += options
    section["support_smartquotes"] = False  # Smart quotes would turn "--game" into a dash.
    return section


def _hide_private_modules(_: Sphinx, doctree: nodes.document) -> None:
    """Show a class such as `kaos_train._eval.Evaluation`, which users never import, by its name."""
    for prefix in list(doctree.findall(addnodes.desc_addname)):
        if "._" in prefix.astext():
            prefix.parent.remove(prefix)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("kaos-commands", Commands)
    app.connect("doctree-read", _hide_private_modules)
    return {"parallel_read_safe": True}
