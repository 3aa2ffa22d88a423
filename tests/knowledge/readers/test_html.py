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
