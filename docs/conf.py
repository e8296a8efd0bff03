"""Builds the manual, with a reference from the docstrings: make docs"""

project = html_title = "Bandit Arena"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3
autodoc_inherit_docstrings = False
default_role = "code"
autodoc_default_options = {"members": True, "show-inheritance": True}
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_custom_sections, napoleon_use_ivar = [("Options", "params_style")], True
