"""Jupyter notebooks: their text, code and saved outputs, cited by cell."""

import base64
import json
from pathlib import Path
from typing import Any

from cragline.core.documents import Document
from cragline.knowledge.readers.decoding import clean, read_text
from cragline.knowledge.readers.dialects import rendered
from cragline.knowledge.readers.draft import DocumentDraft
from cragline.knowledge.readers.html import write_fragment
from cragline.knowledge.readers.markdown import markdown_title


def read(path: Path) -> Document:
    draft = DocumentDraft()
    for number, cell in enumerate(json.loads(read_text(path), strict=False)["cells"], 1):
        draft.go_to(location=f"cell {number}")
        source = clean("".join(cell.get("source", "")))
        if cell["cell_type"] == "markdown":
            draft.markdown(rendered(source).text)
        else:
            draft.code(source)
        for output in cell.get("outputs", ()):
            _write_output(output, draft)
    document = draft.document()
    return document.replace(title=markdown_title(document.text))


def _write_output(output: dict[str, Any], draft: DocumentDraft) -> None:
    shown = {kind: "".join(data) for kind, data in output.get("data", {}).items() if kind.startswith(("text", "image"))}
    if picture := shown.get("image/png") or shown.get("image/jpeg"):
        draft.picture(base64.b64decode(picture))
    elif "image/svg+xml" in shown:
        draft.leave_out("its drawings")
    elif "text/markdown" in shown:
        draft.markdown(rendered(clean(shown["text/markdown"])).text)
    elif "text/html" in shown:
        write_fragment(shown["text/html"], draft)
    elif "ename" in output:
        draft.code(f"{output['ename']}: {output.get('evalue', '')}")
    else:
        draft.code(shown.get("text/plain") or "".join(output.get("text", "")))
