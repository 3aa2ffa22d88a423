"""Markdown's dialects, reStructuredText, AsciiDoc and JSON read as they render."""

import pytest

FRONT = "---\ntitle: Leave\nteam: hr\nedited: 2025-03-01\nroles: [admin]\n---\n"


def words(document):
    return " ".join(document.text.split())


@pytest.mark.parametrize(
    "front", [FRONT, '+++\ntitle = "Leave"\nteam = "hr"\nedited = 2025-03-01\n+++\n\n'], ids=["yaml", "toml"]
)
def test_front_matter_becomes_metadata_that_grants_no_rights_and_is_never_quoted(saved, document_of, quotable, front):
    path = saved("a.md", f"{front}Ask {{{{ page.team }}}} first.\n")
    assert document_of(path).metadata == {"title": "Leave", "team": "hr", "edited": "2025-03-01"}
    assert {shown: (one.title, one.location) for shown, one in quotable(path).items()} == {
        "Ask hr first.": ("Leave", "line 7")
    }


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("---\ntitle: Leave: a guide\n---\nText.", "Text."),
        ("---\nNo fields here.\n\n---\nText.", "--- No fields here. --- Text."),
        ("It is ~~25~~ 30 <del>euros</del><s class='x'>marks</s>pounds.", "It is 30 pounds."),
        ("~~The fee is\n25 euros.~~ It is free.", "It is free."),
        ('<span style="text-decoration: line-through">Old <span>fee</span>.</span> New.', "New."),
        ("A. <!-- B.\n\n```\nC\n```\n--> D.", "A. D."),
        ("[//]: # (Old fee)\n{% comment %}Older{% endcomment %}{/* oldest */}New.", "New."),
        ("Use `~~a~~`, `<b>` and `{% if %}`.", "Use `~~a~~`, `<b>` and `{% if %}`."),
        ("```html\n<!-- kept --> <b>\n!!! note\n```", "```html <!-- kept --> <b> !!! note ```"),
        ("Code:\n\n    <!-- kept -->", "Code: <!-- kept -->"),
        ("Run tool <name> on a List<String> if a < b.", "Run tool <name> on a List<String> if a < b."),
        ('See [pay]({% page "/pay/" %}) in {% channel "hr" "People" %}.', "See [pay](/pay/) in People."),
        ("{% if a %}Yes{% endif %} {% raw %}{{ x }}{% endraw %} [a]({{ site.baseurl }}/a)", "Yes {{ x }} [a](/a)"),
        ("{% highlight ruby %}\nputs 1\n{% endhighlight %}", "``` puts 1 ```"),
        ('{{< tab name="Linux" >}}\nUse apt.\n{{< /tab >}}', "Linux: Use apt."),
        ('!!! warning "Back up"\n\n    It ~~may~~ will erase.\n\nDone.', "Warning: Back up: It will erase. Done."),
        (":::tip[Faster]\nUse a cache.\n:::", "Tip: Faster: Use a cache."),
        ("> [!NOTE]\n> It is free.", "> Note: > It is free."),
        ('<p>Pay <b>5&nbsp;&euro;</b> for 10<sup>3</sup> <a href="/u">units</a>.</p>', "Pay 5 € for 10^3 [units](/u)."),
        ("<details><summary>Why?</summary>Because.</details>", "Why? Because."),
        ("<ol start=3>\n<li>Ask</li>\n<li>Go</li>\n</ol>", "3. Ask 4. Go"),
        ("max\\_size is set.\n{: .note }", "max_size is set."),
    ],
    ids=range(22),
)
def test_markdown_reads_as_it_renders(saved, document_of, source, shown):
    assert words(document_of(saved("a.md", source))) == shown


def test_a_tab_keeps_its_label_and_its_code_is_a_block_on_its_own_line(saved, document_of, quotable):
    path = saved("a.md", '=== "Linux"\n\n    ```sh\n    apt install tool\n    ```\n\n## Next\n\nGo on.\n')
    assert document_of(path).text.startswith("Linux:\n\n```sh\napt install tool\n```\n")
    assert quotable(path)["Go on."].location == "lines 7-9"


def test_mdx_gives_its_components_text_without_its_imports(saved, document_of):
    source = """import Tabs from '@theme/Tabs';
export const meta = {
  secret: 1,
};

<Tabs groupId={{a: 1}}>
  <TabItem value="mac" label="macOS">
    Use **brew**.

    ```js
    import a from 'a';
    ```
  </TabItem>
</Tabs>
<Card title="Pricing" href="/p" />
"""
    assert words(document_of(saved("a.mdx", source))) == "macOS: Use **brew**. ```js import a from 'a'; ``` Pricing:"


def test_what_a_page_includes_from_elsewhere_is_reported(saved, document_of):
    document = document_of(saved("a.md", 'Fees:\n\n{% include "fees.html" %}\n'))
    assert document.metadata == {"left_out": ["the text that it includes from fees.html (line 3)"]}


def test_a_heading_is_named_without_its_links(saved, quotable):
    source = f"## [*Leave*](https://example.com/{'a' * 200}_(b)) and [pay][1] <a id='x'></a> {{#leave}}\n\nAsk.\n"
    assert quotable(saved("a.md", source))["Ask."].headings == ("Leave and pay",)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.md", "<table><tr><th>Tier<th>Calls<tr><td>Free<td>60<tr><td>Team<td>600</table>"),
        ("a.rst", "+------+-------+\n| Tier | Calls |\n+======+=======+\n| Team | 600   |\n+------+-------+"),
        (
            "a.rst",
            "============  =====\nTier          Calls\n============  =====\n:term:`Team`  600\n============  =====",
        ),
        ("a.rst", ".. list-table::\n   :header-rows: 1\n\n   * - Tier\n     - Calls\n   * - Team\n     - 600"),
        ("a.rst", ".. csv-table::\n   :header: Tier, Calls\n\n   Team, 600"),
        ("a.adoc", '[cols="1,1"]\n|=== \n|Tier\n|Calls\n\n|Team\n|600\n|==='),
    ],
    ids=range(6),
)
def test_a_table_in_any_syntax_is_a_table_with_its_lead_in(saved, quotable, name, table):
    row = quotable(saved(name, f"Limits by the minute:\n\n{table}\n\nThat is all.\n"))["Tier: Team; Calls: 600"]
    assert row.table_head == "Limits by the minute:\n| Tier | Calls |"


def test_captions_below_their_tables_stay_with_them(saved, quotable):
    source = "".join(
        f"| Pass | Price |\n|-|-|\n| Day | {n} |\n\n*Table {n}: {who}*\n\n"
        for n, who in enumerate(["Guests", "Members"], 1)
    )
    found = quotable(saved("a.md", source))
    assert [found[f"Pass: Day; Price: {n}"].table_head.split("\n")[:-1] for n in (1, 2)] == [
        ["Table 1: Guests"],
        ["Table 2: Members"],
    ]


def test_a_long_lead_in_gives_its_last_sentence(saved, quotable):
    source = "We sell passes. " * 20 + "Members pay these prices:\n\n| Pass | Price |\n|-|-|\n| Day | 9 |\n"
    assert quotable(saved("a.md", source))["Pass: Day; Price: 9"].table_head.startswith("Members pay these prices:\n")


def test_sphinx_directives_and_roles_give_their_text_and_no_other_file_is_opened(saved, document_of):
    saved("other.txt", "Not this.")
    source = """Guide
=====

.. An old remark.

See :ref:`the rules <rules>`.

.. note:: Ask first.

.. versionadded:: 2.0
   It is faster.

.. code-block:: python
   :linenos:

   print(1)

.. toctree::

   unseen

.. include:: other.txt
"""
    document = document_of(saved("a.rst", source))
    assert words(document) == "# Guide See the rules. Note Ask first. Versionadded: 2.0 It is faster. ``` print(1) ```"
    assert document.metadata == {"left_out": ["the text that it includes from other.txt (line 22)"]}


def test_asciidoc_reads_without_its_comments_and_with_its_attributes(saved, document_of):
    source = "= Fees\n:fee: 30\n\n// It was 20.\nIt is [.line-through]#25# {fee}.\n\n[source]\n----\n// kept\n----\n"
    assert words(document_of(saved("a.adoc", source))) == "# Fees It is 30. ``` // kept ```"


def test_json_reads_without_its_escapes(saved, document_of):
    source = r'{"a": "\u9000\u8d27 \ud83d\ude00\nsay \"hi\" in C:\\new"}'
    assert document_of(saved("a.json", source)).text == '{"a": "退货 😀 say "hi" in C:\\new"}'
