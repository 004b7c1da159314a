"""Sphinx settings. The build needs no network."""

import warnings

import skbootstop

# An example that warns fails the build.
warnings.filterwarnings("error", category=UserWarning, module="__main__")

project = "skbootstop"
copyright = "The skbootstop developers"
release = skbootstop.__version__

extensions = [
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"
html_theme_options = {"page_width": "1100px"}

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
}
