"""Reads the manual's code blocks."""

import re


def code_blocks(text):
    """The language and the code of each block, without Sphinx's directives."""
    blocks = re.findall(r"^```(\S*)[^\n]*\n(.*?)^```", text, re.M | re.S)
    return [(language, code) for language, code in blocks if not language.startswith("{")]
