"""HTML in which all text stays text: only what `tag` returns is taken for markup."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files

from cragline.traces.viewer.markdown import Node, Span, tree

#: The page runs no script and fetches nothing, whatever may have found its way into it.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


class Markup(str):
    """Already escaped."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """Children may be nested in lists, and None is left out. Write `class_` for class and `a_b` for a-b."""
    given = {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items() if value is not None}
    listed = "".join(f' {key}="{escape(_shown(value))}"' for key, value in given.items())
    return Markup(f"<{name}{listed}>{_joined(children)}</{name}>")


def rendered(markdown: str, mark: Span = (0, 0), *, is_code: bool = False) -> Markup:
    """Markdown as HTML, with the characters in the span `mark` marked."""
    return tag("div", map(_html, tree(markdown, mark, is_code=is_code)), class_="markdown", dir="auto")


def _html(node: Node) -> str:
    if isinstance(node, str):
        return node
    if node.tag in ("br", "hr"):
        return Markup(f"<{node.tag}>")
    return tag(node.tag, map(_html, node.children), start=node.start, align=node.align)


def document(title: str, *body: object, style: str = "") -> str:
    look = "".join(files(__package__).joinpath(name).read_text("utf-8") for name in ("style.css", "markdown.css"))
    head = Markup(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    )
    page = tag(
        "html", tag("head", head, tag("title", title), tag("style", Markup(look + style))), tag("body", body), lang="en"
    )
    return f"<!doctype html>\n{page}\n"


def _joined(children: Iterable[object]) -> str:
    return "".join(map(_child, children))


def _child(child: object) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, Iterable) and not isinstance(child, str):
        return _joined(child)
    return "" if child is None else escape(str(child))


def _shown(value: object) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else str(value)
