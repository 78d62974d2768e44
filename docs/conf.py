"""The Sphinx configuration of the documentation site, which `make docs` builds."""

import sys
from pathlib import Path

import kaos_env

sys.path.insert(0, str(Path(__file__).parent))

project = "kaos-env"
release = kaos_env.__version__
copyright = "2026, the kaos-env contributors"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "site_extension",
]
include_patterns = ["**.md"]
exclude_patterns = ["runs"]  # The tour notebook trains in this folder.
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"kaos-env {release}"
html_copy_source = False

default_role = "code"
autodoc_mock_imports = ["flax", "jax", "jaxmarl"]
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The annotations name internal aliases. The docstrings give the types.
napoleon_attr_annotations = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"
