"""Compare cragline's readers with other libraries, on files whose content is known.

    python benchmarks/readers.py WORK [--only cragline liteparse ...]

It writes seeded reports into WORK as Word files, and has LibreOffice (`soffice`) print them to PDF. A row counts
if it comes out as one row with its cells in their columns, and a sentence if it comes out whole. Libraries that are
not installed are passed over. They need no PyTorch, and are best installed in an environment of their own.
"""

import argparse
import json
import random
import re
import subprocess
import time
from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path

WORDS = (
    "supplier tenant invoice delivery warranty notice account period request office budget service record payment "
    "contract review schedule member refund storage licence report vehicle training permit inspection claim"
).split()
TABLES = ("ruled", "booktabs", "unruled", "sparse", "wrapped", "wrapped and unruled")
REPORTS = 20


def cragline(path):
    from cragline.knowledge.readers import read

    return getattr(next(read(path)), "text", "")


def anydoc(path):
    import anydoc

    return anydoc.to_markdown(path)


def liteparse(path):
    from liteparse import LiteParse

    return LiteParse(ocr_enabled=False, output_format="markdown", quiet=True, num_workers=1).parse(str(path)).text


def pdf_oxide(path):
    from pdf_oxide import PdfDocument

    return PdfDocument(str(path)).to_markdown_all()


def kreuzberg(path):
    from kreuzberg import ExtractionConfig, extract_file_sync

    config = ExtractionConfig(output_format="markdown", use_cache=False, disable_ocr=True)
    return extract_file_sync(str(path), config=config).content


@cache
def _converter():
    from docling.document_converter import DocumentConverter

    return DocumentConverter()


def docling(path):
    return _converter().convert(path).document.export_to_markdown()


def mammoth(path):
    import mammoth

    page = mammoth.convert_to_html(str(path)).value
    return re.sub(r"<[^>]+>", " ", page.replace("<tr>", "\n|").replace("</td>", "|").replace("</tr>", "\n"))


#: Docling reads PDFs with PyTorch models.
READERS = {
    "pdf": (cragline, anydoc, liteparse, pdf_oxide, kreuzberg),
    "docx": (cragline, anydoc, kreuzberg, docling, mammoth),
}


def phrase(draw, count):
    return " ".join(draw.choices(WORDS, k=count))


def add_table(draw, document, kind):
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    width = draw.randint(3, 4)
    wordy = draw.randrange(width - 1)
    rows = [[word.capitalize() for word in draw.sample(WORDS, width)]]
    for label in draw.sample(WORDS, draw.randint(4, 7)):
        figures = [str(draw.randint(11, 1800)) for _ in range(width - 1)]
        if kind == "sparse":
            figures[draw.randrange(width - 1)] = ""
        if kind.startswith("wrapped"):
            figures[wordy] = phrase(draw, draw.randint(2, 6)).capitalize()
        rows.append([label.capitalize(), *figures])
    table = document.add_table(len(rows), width, "Table Grid" if kind in ("ruled", "wrapped") else None)
    for number, row in enumerate(rows):
        for cell, text in zip(table.rows[number].cells, row, strict=True):
            cell.paragraphs[0].add_run(text).bold = number == 0
            edges = {0: ("top", "bottom"), len(rows) - 1: ("bottom",)}.get(number, ()) if kind == "booktabs" else ()
            borders = "".join(f'<w:{edge} w:val="single" w:sz="6"/>' for edge in edges)
            cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{borders}</w:tcBorders>"))
    return rows[1:]


def write_report(seed, folder):
    """Every second report is set in two columns."""
    import docx
    from docx.oxml.ns import qn

    draw, document = random.Random(seed), docx.Document()
    document.sections[0]._sectPr.find(qn("w:cols")).set(qn("w:num"), str(1 + seed % 2))
    document.sections[0].left_margin = document.sections[0].right_margin = 500_000
    document.styles["Normal"].font.size = docx.shared.Pt(8.5)
    truth = {"sentences": [], "rows": [], "numbers": []}
    for kind in draw.sample(TABLES, 3):
        document.add_heading(phrase(draw, 2).capitalize(), 1)
        for _ in range(2):
            sentences = [f"The {phrase(draw, draw.randint(6, 16))}." for _ in range(3)]
            document.add_paragraph(" ".join(sentences))
            truth["sentences"] += sentences
        for _ in range(2):
            item = f"Each {phrase(draw, 4)}."
            document.add_paragraph(item, "List Number")
            truth["numbers"].append(f"{len(truth['numbers']) + 1}. {item}")
        if seed % 2:
            document.sections[0].right_margin = 4_000_000  # which sets the table's width
        truth["rows"] += add_table(draw, document, kind)
        document.sections[0].right_margin = 500_000
    document.save(folder / f"{seed}.docx")
    return truth


def prepare(folder, first_seed):
    if not (truths := folder / "truth.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        written = {seed: write_report(seed, folder) for seed in range(first_seed, first_seed + REPORTS)}
        printing = ["soffice", "--headless", "--convert-to", "pdf", "--outdir", folder, *folder.glob("*.docx")]
        subprocess.run(printing, check=True, capture_output=True)
        truths.write_text(json.dumps(written))
    return json.loads(truths.read_text())


def score(text, truth):
    text = re.sub(r"\*\*|\\|<br>", " ", text)
    rows = [[" ".join(cell.split()) for cell in line.strip().split("|")[1:-1]] for line in text.splitlines()]
    flat = " ".join(text.split())
    return Counter(
        rows=sum(row in rows for row in truth["rows"]),
        sentences=sum(sentence in flat for sentence in truth["sentences"]),
        numbers=sum(item in flat for item in truth["numbers"]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--seed", type=int, default=2000, help="The first report's. Use another for development.")
    given = parser.parse_args()
    truths = prepare(given.work, given.seed)
    totals = {part: sum(len(truth[part]) for truth in truths.values()) for part in ("rows", "sentences", "numbers")}
    print("of", totals)
    for suffix, readers in READERS.items():
        for reader in readers:
            if not find_spec(reader.__name__) or (given.only and reader.__name__ not in given.only):
                continue
            files = {given.work / f"{seed}.{suffix}": truth for seed, truth in truths.items()}
            reader(next(iter(files)))  # so that importing is not timed
            started = time.process_time()
            texts = {path: reader(path) for path in files}
            seconds = time.process_time() - started
            found = sum((score(texts[path], truth) for path, truth in files.items()), Counter())
            shares = "  ".join(f"{part} {found[part] / total:.0%}" for part, total in totals.items())
            print(f"{suffix:5} {reader.__name__:10} {shares}  CPU {seconds:.2f} s")


if __name__ == "__main__":
    main()
