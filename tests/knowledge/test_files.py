import json
import os

import pytest

from cragline import Principal, UsageError
from cragline.knowledge import files
from tests.knowledge.stores import ids, write

SECTIONS = (
    "# Rules\n\n## Leave\n\nLeave is {} days.\n\n## Dogs\n\nDogs are welcome.\n\n## Bikes\n\nBikes go in the shed."
)


def stored(knowledge):
    return {listing.id: listing.access.roles for listing in knowledge.documents()}


def rows(*doc_ids):
    return "".join(json.dumps({"_id": doc_id, "title": "", "text": f"Row {doc_id}."}) + "\n" for doc_id in doc_ids)


def test_unchanged_files_are_neither_parsed_nor_embedded_again(open_store, watched, tmp_path, monkeypatch):
    folder = write(tmp_path / "docs", {"rules.md": SECTIONS.format(25), "rows.jsonl": rows("a", "b")})
    knowledge = open_store(embedder=watched)
    assert knowledge.ingest(folder).added == 3
    watched.embedded.clear()
    monkeypatch.setattr(files, "read", lambda path, readers: pytest.fail(f"{path} was parsed"))

    os.utime(folder / "rules.md")
    report = knowledge.ingest(folder, prune=True)

    assert (report.unchanged, report.added, report.updated, report.removed, watched.embedded) == (3, 0, 0, 0, [])


def test_an_edit_embeds_only_its_chunk_and_the_old_text_is_gone(open_store, watched, tmp_path):
    knowledge = open_store(embedder=watched)
    knowledge.ingest(write(tmp_path / "docs", {"rules.md": SECTIONS.format(25)}))
    watched.embedded.clear()

    report = knowledge.ingest(write(tmp_path / "docs", {"rules.md": SECTIONS.format(30)}))

    assert (report.updated, report.embedded, len(watched.embedded)) == (1, 1, 1)
    hits = knowledge.search("leave")
    assert "30 days" in hits[0].text
    assert [(hit.version, "25 days" in hit.text) for hit in hits] == [(2, False)] * 3


def test_files_of_one_name_do_not_collide_and_are_pruned_apart(empty, tmp_path):
    write(tmp_path, {"a/docs/README.md": "Alpha.", "b/docs/README.md": "Beta.", "a/Docs2/README.md": "Gamma."})
    for folder in ("a/docs", "b/docs", "a/Docs2"):
        empty.ingest(tmp_path / folder)
    assert stored(empty).keys() == {"docs/README.md", "b/docs/README.md", "Docs2/README.md"}

    for name in ("a/docs/README.md", "b/docs/README.md", "a/Docs2/README.md"):
        (tmp_path / name).unlink()
    assert empty.ingest(tmp_path / "a/docs").removed == 0
    assert empty.ingest(tmp_path / "a/docs", prune=True).removed == 1
    assert sorted(hit.text for hit in empty.search("letters")) == ["Beta.", "Gamma."]


def test_every_way_to_a_file_gives_one_document(empty, tmp_path, monkeypatch):
    folder = write(tmp_path / "docs", {"sub/rules.md": "Dogs are welcome."})
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(folder / "sub")
    empty.ingest([folder, folder / "sub"])
    for path in (".", "rules.md", "../sub/rules.md", tmp_path / "link"):
        assert empty.ingest(path, prune=True).unchanged == 1
    assert stored(empty).keys() == {"docs/sub/rules.md"}


def test_a_store_inside_the_folder_is_passed_over_and_odd_names_go_in(open_store, tmp_path):
    write(tmp_path, {"100% _odd_ é.md": "Dogs.", os.fsdecode(b"caf\xe9.txt"): "Cats."})
    knowledge = open_store()
    assert (knowledge.ingest(tmp_path).added, knowledge.ingest(tmp_path, prune=True).unchanged) == (2, 2)
    assert knowledge.ingest(tmp_path).failures == []


def test_bad_files_are_named_and_keep_their_old_version_while_the_rest_go_in(empty, tmp_path):
    folder = write(tmp_path / "docs", {"rows.jsonl": rows("a", "b")})
    empty.ingest(folder)
    write(
        folder, {"rows.jsonl": rows("a") + '{"_id": "b", "te\n' + rows("c", "a"), "broken.pdf": "no", "new.md": "New."}
    )

    for _ in range(2):
        broken, line, repeated = empty.ingest(folder, prune=True).failures
        assert "broken.pdf" in broken
        assert "rows.jsonl" in line
        assert "repeats the id 'a'" in repeated
    assert stored(empty).keys() == {"a", "b", "c", "docs/new.md"}


def test_a_later_prune_finds_rows_that_an_earlier_ingestion_left(empty, tmp_path):
    empty.ingest(write(tmp_path / "docs", {"one.jsonl": rows("a", "b", "c")}))
    folder = write(tmp_path / "docs", {"one.jsonl": rows("a"), "two.jsonl": rows("c")})
    empty.ingest(folder)
    assert stored(empty).keys() == {"a", "b", "c"}
    assert empty.ingest(folder, prune=True).removed == 1
    assert stored(empty).keys() == {"a", "c"}


def test_a_deleted_document_comes_back_with_its_file(empty, tmp_path):
    folder = write(tmp_path / "docs", {"one.jsonl": rows("a", "b")})
    empty.ingest(folder)
    empty.delete("a")
    assert empty.ingest(folder).added == 1


def test_leaving_out_the_roles_publishes_nothing(empty, tmp_path):
    folder = write(tmp_path / "docs", {"menu.md": "Soup.", "hr/pay.md": "Pay.", "hr2/list.md": "List."})
    empty.ingest(folder)
    report = empty.ingest(folder / "hr", roles=["hr"])
    assert (report.updated, report.embedded) == (1, 0)

    empty.ingest(write(folder, {"hr/pay.md": "More pay.", "hr/new.md": "New.", "hr2/new.md": "Also new."}))

    assert {doc_id for doc_id, roles in stored(empty).items() if roles} == {"docs/hr/pay.md", "docs/hr/new.md"}
    assert "docs/hr/pay.md" not in ids(empty.search("pay"))
    assert ids(empty.search("pay", k=1, principal=Principal(roles=["hr"]))) == ["docs/hr/pay.md"]
    empty.ingest(folder / "hr", roles=[])
    assert ids(empty.search("pay", k=1)) == ["docs/hr/pay.md"]


def test_a_folders_roles_undo_neither_a_subfolders_nor_a_documents_own(empty, tmp_path):
    own = json.dumps({"_id": "row", "text": "Row.", "metadata": {"roles": ["legal"]}})
    folder = write(tmp_path / "co", {"menu.md": "Soup.", "plan.md": "Plan.", "hr/pay.md": "Pay.", "rows.jsonl": own})
    (folder / "link.md").symlink_to(folder / "hr" / "pay.md")
    empty.ingest(folder)
    empty.ingest(folder / "hr", roles="hr")
    empty.set_access("co/plan.md", roles="board")

    empty.ingest(write(folder, {"plan.md": "New plan."}), roles=["hr", "staff"])

    assert stored(empty) == {
        "co/menu.md": ("hr", "staff"),
        "co/plan.md": ("board",),
        "co/hr/pay.md": ("hr",),
        "co/link.md": ("hr",),
        "row": ("legal",),
    }


@pytest.mark.parametrize(("old", "new"), [("co/hr", "co/people"), ("co", "firm"), ("co/plan.md", "co/aims.md")])
def test_restricted_files_stay_restricted_when_they_move(empty, tmp_path, old, new):
    write(
        tmp_path / "co",
        {"menu.md": "Soup.", "plan.md": "Secret plan.", "hr/pay.md": "Secret pay.", "hr/a.md": "Secret."},
    )
    empty.ingest(tmp_path / "co")
    empty.ingest(tmp_path / "co/hr", roles="hr")
    empty.set_access("co/plan.md", roles="board")
    write(tmp_path / "co", {"hr/a.md": "Secret, edited.", "hr/new.md": "Secret, new."})

    (tmp_path / old).rename(tmp_path / new)
    for _ in range(2):
        empty.ingest(tmp_path / new.partition("/")[0], prune=True)

    assert [hit.text for hit in empty.search("secret", rerank=False)] == ["Soup."]
    assert len(empty.search("secret", principal=Principal(roles=["hr", "board"]), mode="keyword")) >= 4


def test_a_restriction_reaches_opened_documents_links_and_a_file_that_is_named(empty, tmp_path):
    folder = write(tmp_path / "co", {"hr/pay.md": "Pay.", "hr/opened.md": "Opened.", "plan.md": "Plan."})
    (folder / "link.md").symlink_to(folder / "hr" / "pay.md")
    empty.ingest(folder)
    empty.set_access("co/hr/opened.md")
    empty.set_access("co/plan.md", roles="board")
    empty.ingest([folder / "hr", folder / "plan.md"], roles="hr")
    assert set(stored(empty).values()) == {("hr",)}


def test_a_move_keeps_its_restriction_across_an_upgrade_and_for_rows_of_a_file_that_grew(empty, tmp_path, monkeypatch):
    empty.ingest([write(tmp_path / "a", {"pay.md": "Pay."}), write(tmp_path / "b", {"x.jsonl": rows("1")})], roles="hr")
    monkeypatch.setattr(files, "version", lambda name: "99.0")
    moved = [(tmp_path / name).rename(tmp_path / f"{name}2") for name in "ab"]
    write(moved[1], {"x.jsonl": rows("1", "2")})
    for _ in range(2):
        empty.ingest(moved)
    assert empty.search("pay") == []
    assert set(stored(empty).values()) == {("hr",)}


def test_wider_rights_reach_only_the_text_that_was_read_with_them(empty, tmp_path):
    folder = write(tmp_path / "hr", {"gone.md": "Gone.", "rows.jsonl": rows("broken"), "kept.md": "Kept."})
    empty.ingest(folder, roles="hr")
    (folder / "gone.md").unlink()
    empty.ingest(write(folder, {"rows.jsonl": "{"}), roles=[])
    assert ids(empty.search("anything")) == ["hr/kept.md"]
    empty.ingest(folder, roles="legal")
    assert empty.search("anything", principal=Principal(roles=["hr"])) == []


def test_a_row_is_updated_from_a_file_beside_it_but_not_from_another_folder(empty, tmp_path):
    write(tmp_path, {"a/x.jsonl": rows("1"), "a/y.jsonl": rows("1").replace("Row", "New"), "b/x.jsonl": rows("1")})
    empty.ingest(tmp_path / "a/x.jsonl")
    assert empty.ingest(tmp_path / "a/y.jsonl").updated == 1
    assert "already belongs to" in empty.ingest(tmp_path / "b", prune=True).failures[0]
    assert empty.document("1").text == "New 1."


def test_tenants_hold_the_same_file_apart(empty, tmp_path):
    folder = write(tmp_path / "docs", {"menu.md": "Soup."})
    assert [empty.ingest(folder, tenant=tenant).added for tenant in ("a", "b")] == [1, 1]
    (folder / "menu.md").unlink()
    empty.ingest(folder, tenant="a", prune=True)
    assert [len(empty.documents(tenant=tenant)) for tenant in ("a", "b")] == [0, 1]


def test_a_chunking_strategy_is_kept_until_another_is_chosen(empty, tmp_path):
    folder = write(tmp_path / "docs", {"rules.md": SECTIONS.format(25)})
    empty.ingest(folder)
    assert empty.ingest(folder, chunking="fixed").updated == 1
    empty.ingest(write(folder, {"rules.md": SECTIONS.format(30)}))
    assert empty.documents()[0].chunking == "fixed"
    empty.reindex(chunking="recursive")
    assert empty.ingest(folder, chunking="fixed").updated == 1


def test_an_emptied_file_leaves_none_of_its_old_text(empty, tmp_path):
    empty.ingest(write(tmp_path / "docs", {"menu.md": "Soup."}))
    empty.ingest(write(tmp_path / "docs", {"menu.md": ""}))
    assert empty.search("soup") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"paths": ["docs", "missing"]}, "missing does not exist"),
        ({"tenant": ""}, "cannot be a tenant"),
        ({"roles": [""]}, "is not a name"),
        ({"chunking": "smart"}, "choose one of structure"),
    ],
)
def test_a_mistaken_ingestion_changes_nothing(empty, tmp_path, monkeypatch, options, message):
    write(tmp_path, {"docs/menu.md": "Soup."})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        empty.ingest(**{"paths": "docs"} | options)
    assert empty.documents() == []
