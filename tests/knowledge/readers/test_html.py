import pytest

from cragline.knowledge.readers.html import html_text

PAGE = """<title>Leave | Acme</title><body class="has-sidebar"><header><a href="/">Acme home</a></header>
<nav>Products</nav><div class="side-menu"><a href="/a">Pricing</a></div><div id="cookie-bar">We use cookies.</div>
<h1>Leave<a class="headerlink" href="#">¶</a></h1><script>track()</script>
<p>You get <b>25</b>
days<sup>[1]</sup> and 10<sup>2</sup> points.</p><h2>Steps</h2><ol><li><p>Ask.</p></li><li>Go.</li></ol>
<div class="menu">Soup is served at noon.</div><footer>Imprint</footer>"""


def test_a_page_is_read_without_its_navigation(saved, quotable):
    found = quotable(saved("a.html", PAGE))
    assert list(found) == ["You get 25 days and 10^2 points.", "1. Ask.", "2. Go.", "Soup is served at noon."]
    assert (found["2. Go."].title, found["2. Go."].headings) == ("Leave", ("Leave", "Steps"))


def test_merged_cells_stand_in_every_place_that_they_cover(saved, quotable):
    page = """<table><caption>Staff (in hundreds)</caption>
    <tr><th rowspan=2>Land<th rowspan=2>City<th colspan=2>2024<tr><th>Men<th>Women
    <tr><td rowspan=2>UK<td>Leeds<td>1<td>2<tr><td>York<td>3<td>4</table>"""
    assert list(quotable(saved("a.html", page))) == [
        "Land: UK; City: Leeds; 2024 Men: 1; 2024 Women: 2 (in hundreds)",
        "Land: UK; City: York; 2024 Men: 3; 2024 Women: 4 (in hundreds)",
    ]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<table><tr><th>Founded<td>1975<tr><th>Staff<td>9</table>", "Founded: 1975\n\nStaff: 9"),
        ("<table><tr><td><h1>Hi</h1><td>Left<tr><td>Low<td>Right</table>", "# Hi\n\nLeft\n\nLow\n\nRight"),
        ("<p>Outside</p><main><pre>if a:\n    b()</pre></main>", "```\nif a:\n    b()\n```"),
        (
            "<h2>Jobs</h2><ul><li><a href=a>Cook</a><li><a href=b>Driver</a></ul><p>Apply to us in writing today.</p>",
            "## Jobs\n\n- Cook\n\n- Driver\n\nApply to us in writing today.",
        ),
        ("<p>It costs <del>5</del><s>6</s> <ins>7</ins> euros.</p>", "It costs 7 euros."),
        ("", ""),
    ],
)
def test_markup_becomes_markdown(markup, text):
    assert html_text(markup) == text


def test_a_declared_encoding_is_used(saved, quotable):
    assert "Łódź" in quotable(saved("a.html", '<meta charset="iso-8859-2"><p>Łódź'.encode("iso-8859-2")))


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('<p>Pay <span style="text-decoration:line-through">5</span> 7.</p>', "Pay 7."),
        (
            "<style>a:hover, p > .was {text-decoration-line: line-through}</style><p>Pay <i class=was>5</i> 7.</p>",
            "Pay 7.",
        ),
        ("<p><input type=checkbox checked>Signed <input type=checkbox>Paid</p>", "☑ Signed ☐ Paid"),
        ("<p><math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac></math></p>", "(a+1)/2"),
        ("<ol type=a><li>Ask<ul><li>twice</li></ul></li><li>Go</li></ol>", "a. Ask\n\n  - twice\n\nb. Go"),
    ],
)
def test_marks_that_are_no_words_keep_their_meaning(markup, text):
    assert html_text(markup) == text


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ('<img src="a.png" alt="(tick)">', '<img src="icons/cross.svg">'),
        ('<i class="fa fa-check"></i>', '<i class="fa-solid fa-xmark"></i>'),
        ('<svg class="lucide-check"><path/></svg>', '<svg><use href="#icon-close"/></svg>'),
        ("<svg><title>Yes</title></svg>", '<svg></svg><span class="sr-only">No</span>'),
        ('<span class="material-icons">done</span>', '<span class="material-icons">close</span>'),
    ],
    ids=range(5),
)
def test_ticks_and_crosses_in_a_table_become_words(yes, no):
    assert html_text(f"<table><tr><th>Feature<th>A<th>B<tr><td>Sign-on<td>{yes}<td>{no}</table>").endswith(
        "| Sign-on | Yes | No |"
    )


def test_an_icon_with_no_name_is_reported(saved, document_of):
    document = document_of(
        saved("a.html", "<h1>Plans</h1><table><tr><th>Feature<th>A<tr><td>Sign-on<td><svg><path/></svg></table>")
    )
    assert document.metadata["left_out"] == ['some signs that it does not name, shown as \ufffd (under "Plans")']


def test_a_table_keeps_its_grid_around_an_inner_table_and_a_struck_cell():
    inner = "<table><tr><td>Mon<td>8<tr><td>Sat<td>9</table>"
    struck = "<td style='text-decoration:line-through'>5"
    page = f"<table><tr><th>Plan<th>Was<th>Hours<tr><td><h3>Gold</h3>{struck}<td>{inner}</table>"
    assert html_text(page).endswith("| Gold |  | Mon: 8; Sat: 9 |")


def test_a_style_sheet_is_read_only_from_the_page_s_own_folder(saved, tmp_path, document_of):
    (tmp_path / "site").mkdir()
    saved("outer.css", ".a {text-decoration: line-through}")
    saved("site/own.css", ".b {text-decoration: line-through}")
    links = '<link rel=stylesheet href="../outer.css"><link rel=stylesheet href="own.css?v=2">'
    assert document_of(saved("site/a.html", f"{links}<p class=a>Kept.<p class=b>Struck.")).text == "Kept.\n\n"
