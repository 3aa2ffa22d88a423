"""reStructuredText, as docutils renders it. Sphinx's directives and roles give their text."""

import re
from pathlib import Path

from docutils.core import publish_parts
from docutils.parsers.rst.languages.en import directives, roles

from cragline.core.documents import Document
from cragline.knowledge.readers.decoding import read_text
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.html import write_fragment
from cragline.knowledge.readers.markdown import markdown_title

_DIRECTIVE = re.compile(r"^( *)\.\. +([\w:-]+)::(.*)((?:\n\1 +:[\w-]+:.*)*)", re.MULTILINE)
_ROLE = re.compile(r":([\w:-]+):`~?([^`]+?)(?: *<[^<>`]*>)?`")
_CODE = {"code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "ipython"}
_UNSEEN = {"toctree", "index", "highlight", "currentmodule", "module", "meta", "contents", "tabularcolumns"}
_SETTINGS = {
    # A file may name any other, or a URL, to be included.
    "file_insertion_enabled": False,
    "_disable_config": True,
    "report_level": 5,
    "halt_level": 5,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "math_output": "MathML",
    "embed_stylesheet": False,
    "image_loading": "link",
    "line_length_limit": 1 << 20,
}


def read(path: Path) -> Document:
    draft = DocumentDraft()
    source = _DIRECTIVE.sub(lambda found: _plain_directive(found, draft), read_text(path))
    parts = publish_parts(_ROLE.sub(_plain_role, source), writer="html5", settings_overrides=_SETTINGS)
    write_fragment(parts["docinfo"] + parts["body"], draft)
    document = draft.document()
    return document.replace(title=markdown_title(document.text))


def _plain_directive(found: re.Match[str], draft: DocumentDraft) -> str:
    """docutils drops a directive that it does not know, with all its content."""
    indent, name, argument, options = found.groups()
    if name in ("include", "literalinclude") or name.startswith("auto") or re.search(":(?:file|url):", options):
        line = found.string.count("\n", 0, found.start()) + 1
        draft.leave_out(f"the text that it includes from {argument.strip() or 'elsewhere'}", place=f"line {line}")
        return f"{indent}.. container::"
    if name in _UNSEEN:
        return f"{indent}.. unseen"
    if name in _CODE:
        return f"{indent}.. code::"
    if name in directives and name not in ("image", "figure"):
        return found[0]
    is_labelled = name.startswith(("version", "deprecated", "seealso", "todo")) or not argument.strip()
    label = (
        "" if name in ("image", "figure", "only") else f"{name.capitalize()}:{argument}" if is_labelled else argument
    )
    return f"{indent}{label.strip()}\n\n{indent}.. container::\n"


def _plain_role(found: re.Match[str]) -> str:
    """The text keeps the width of its markup, so that a table's columns stay aligned."""
    if found[1] in roles and found[1] not in ("index", "code"):
        return found[0]
    text = "" if found[1] in ("del", "strike", "strikethrough") else found[2]
    line = found.string[found.string.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
    return text.ljust(len(found[0])) if "  " in line.strip() or "|" in line else text
