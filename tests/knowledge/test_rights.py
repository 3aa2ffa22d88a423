"""Rights follow the rules as they are now, and existing text gains no reader unless the command says so."""

import json
import shutil
import sys
from collections import Counter
from contextlib import suppress

import pytest

from cragline import Principal, UsageError
from tests.knowledge.office import catalogue_only, play
from tests.knowledge.stores import Hashing, files_holding, write

PAY = "The director's salary is 412,000 euros."
FILES = {"menu.md": "Soup is served at noon.", "hr/pay.md": PAY, "hr/reviews.md": "Reviews take place each March."}
RULES = 'source = "co"\n[rules]\n"." = { roles = ["staff"] }\nhr = { roles = ["hr"] }\n'
ROLES = ["guest", "staff", "hr", "board"]


@pytest.fixture
def store(open_store):
    return open_store(embedder=Hashing())


@pytest.fixture
def co(store, tmp_path):
    """A company's folder that staff may read, with one in it that only HR may."""
    folder = write(tmp_path / "co", FILES)
    store.ingest(folder / "hr", roles="hr")
    store.ingest(folder, roles="staff")
    return folder


def readers(store, word):
    """The roles that find a word."""
    options = {"mode": "keyword", "rerank": False}
    return {role for role in ROLES if store.search(word, principal=Principal(roles=[role]), **options)}


def move(old, new, text=None):
    new.parent.mkdir(exist_ok=True)
    old.rename(new)
    if text:
        new.write_text(text)


def row(doc_id, text, **metadata):
    return json.dumps({"_id": doc_id, "text": text, "metadata": metadata}) + "\n"


def test_no_sequence_of_changes_widens_what_was_not_asked_for(store, tmp_path):
    with catalogue_only():
        counts = sum((play(store, tmp_path.resolve(), seed, steps=20) for seed in range(10)), Counter())

    assert min(counts[name] for name in ("held", "widened", "interrupted", "deploy", "link", "rename_folder")) > 0


class TestASourceThatMoves:
    def test_a_deploy_keeps_the_rules_for_new_files_too_and_makes_no_second_document(self, store, tmp_path):
        write(tmp_path / "r1/co", FILES)
        (current := tmp_path / "current").symlink_to("r1")
        store.ingest(current / "co/hr", roles="hr")
        store.ingest(current / "co")
        write(tmp_path / "r2/co", {"menu.md": FILES["menu.md"], "hr/new.md": "A bonus is planned."})
        current.unlink()
        current.symlink_to("r2")

        report = store.ingest(current / "co", prune=True)

        assert (report.added, report.unchanged, report.removed, report.held) == (1, 1, 2, [])
        assert readers(store, "bonus") == {"hr"}
        store.ingest(write(tmp_path / "r1/co", {"hr/old.md": "A severance was agreed."}))
        assert readers(store, "severance") == {"hr"}

    @pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
    def test_a_project_takes_its_rules_along_with_its_store(self, open_store, tmp_path, transfer):
        with open_store(tmp_path / "p/store", embedder=Hashing()) as first:
            first.ingest(write(tmp_path / "p/co", FILES) / "hr", roles="hr")
            first.ingest(tmp_path / "p/co")
        transfer(tmp_path / "p", tmp_path / "q")
        store = open_store(tmp_path / "q/store", embedder=Hashing())

        report = store.ingest(write(tmp_path / "q/co", {"hr/new.md": "A bonus is planned."}))

        assert (report.added, report.embedded, report.held) == (1, 1, [])
        assert readers(store, "bonus salary") == {"hr"}
        assert all("/q/co/" in listing.uri for listing in store.documents())

    def test_a_named_source_is_known_anywhere(self, store, co, tmp_path):
        store.ingest(co, source="company")
        elsewhere = write(tmp_path / "checkout-7", {"hr/new.md": "A bonus is planned."})

        assert store.ingest(elsewhere, source="company", prune=True).removed == 3
        assert readers(store, "bonus") == {"hr"}

    def test_a_folder_that_left_for_another_place_is_known_by_its_files(self, store, co, tmp_path):
        move(co, tmp_path / "srv/co")

        report = store.ingest(tmp_path / "srv/co")

        assert (report.added, report.held, readers(store, "salary")) == (0, [], {"hr"})

    @pytest.mark.parametrize("roles", [None, "staff"])
    def test_a_copy_that_nothing_ties_to_its_source_keeps_its_rules_and_says_so(self, store, co, tmp_path, roles):
        copy = write(shutil.copytree(co, tmp_path / "backup"), {"hr/new.md": "A bonus is planned."})

        report = store.ingest(copy, roles=roles)

        assert readers(store, "bonus salary") == {"hr"}
        assert any(sentence.startswith("backup:hr keeps a rule for hr") for sentence in report.held)

    def test_a_copy_keeps_a_rule_over_none_of_the_same_files_and_opens_no_file_that_left_it(self, store, co, tmp_path):
        files = {"menu.md": FILES["menu.md"], "pay.md": PAY, "hr/new.md": "A bonus is planned."}

        store.ingest(write(tmp_path / "r2/co", files), roles="staff")

        assert (readers(store, "bonus"), readers(store, "salary")) == ({"hr"}, {"hr"})

    def test_a_deploy_is_known_from_inside_its_link(self, store, tmp_path, monkeypatch):
        monkeypatch.setenv("PWD", str(current := tmp_path / "current"))
        for release in "r1", "r2":
            write(tmp_path / release / "co", FILES)
            current.unlink(missing_ok=True)
            current.symlink_to(release)
            monkeypatch.chdir(current)
            if release == "r1":
                store.ingest("co/hr", roles="hr")
            report = store.ingest("co")

        assert (report.added, report.held, readers(store, "salary")) == (0, [], {"hr"})
        assert all("/r2/co/" in listing.uri for listing in store.documents())


class TestNewFilesInAFolderThatMoves:
    @pytest.fixture(autouse=True)
    def unread(self, co):
        write(co, {"hr/new.md": "A bonus is planned."})

    @pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
    def test_the_rule_goes_along_though_the_old_folder_is_still_there(self, store, co, transfer):
        transfer(co / "hr", co / "2024")
        (co / "hr").mkdir(exist_ok=True)

        assert store.ingest(co).held == ["co:2024 keeps a rule for hr, not staff: it came from co:hr."]
        assert readers(store, "bonus") == {"hr"}

    def test_one_file_does_not_take_the_rule_to_its_new_folder(self, store, co):
        move(co / "hr/pay.md", co / "notes/pay.md")

        store.ingest(write(co, {"notes/lift.md": "The lift is slow."}), prune=True)

        assert (readers(store, "lift"), readers(store, "salary")) == ({"staff"}, set())

    def test_the_rule_holds_for_its_name_in_another_case(self, store, co):
        store.ingest(write(co, {"HR/exit.md": "A severance was agreed."}))

        assert readers(store, "severance") == {"hr"}

    def test_a_folder_that_is_replaced_by_a_link_keeps_its_rule(self, store, co, tmp_path):
        move(co / "hr", tmp_path / "disk")
        (co / "hr").symlink_to(tmp_path / "disk")

        assert len(store.ingest(co / "hr").held) == 1
        assert readers(store, "bonus salary") == {"hr"}

    @pytest.mark.parametrize("link", ["folder", "file"])
    def test_a_link_gets_round_no_file_of_rules_that_was_never_ingested(self, store, tmp_path, link):
        rules = '[rules]\n"." = { roles = ["board"] }'
        write(tmp_path, {"board/cragline-rights.toml": rules, "board/a.md": "A merger.", "disk/b.md": "A merger too."})
        stands, target = ("board/more", "disk") if link == "folder" else ("a.md", "board/a.md")
        (tmp_path / stands).symlink_to(tmp_path / target)

        store.ingest(tmp_path / stands)

        assert readers(store, "merger") == {"board"}

    def test_a_link_in_a_restricted_folder_does_not_close_what_is_open_already(self, store, co, tmp_path):
        store.ingest(write(tmp_path / "handbook", {"lift.md": "The lift is slow."}))
        (co / "hr/handbook").symlink_to(tmp_path / "handbook")

        store.ingest(write(co / "hr/handbook", {"stairs.md": "The stairs are steep."}))

        assert readers(store, "lift") == readers(store, "stairs") == set(ROLES)


class TestTextThatMoves:
    @pytest.mark.parametrize("pruned_first", [False, True])
    @pytest.mark.parametrize(
        ("name", "text"),
        [
            ("pay.md", None),
            ("notes.txt", "The director's salary is 415,000 euros. It is reviewed in May."),
            ("pay.md", "Every word on the salary is new."),
            ("menu.md", f"{FILES['menu.md']} {PAY}"),
        ],
        ids=["unchanged", "renamed and edited", "rewritten", "merged into another"],
    )
    def test_restricted_text_is_held_back_until_a_command_widens_it(self, store, co, name, text, pruned_first):
        move(co / "hr/pay.md", co / name, text)
        if pruned_first:
            store.ingest(co / "hr", roles="hr", prune=True)

        for _ in range(2):
            [held] = store.ingest(co, roles="staff", prune=True).held
            assert "staff" not in readers(store, "salary")
        assert held == f"co/{name} is open to nobody, not to staff: it matches hr/pay.md, which had other readers."

        assert store.ingest(co, widen=True).widened == [f"co/{name}: from nobody to staff."]
        assert (readers(store, "salary"), store.ingest(co).held) == ({"staff"}, [])

    @pytest.mark.parametrize("make", [shutil.copy, lambda old, new: new.hardlink_to(old)], ids=["copy", "hard link"])
    def test_a_copy_is_held_back(self, store, co, make):
        make(co / "hr/pay.md", co / "wages.md")

        assert len(store.ingest(co).held) == 1
        assert readers(store, "salary") == {"hr"}

    def test_a_part_of_a_long_text_is_known_in_any_script(self, store, co):
        long = "".join(chr(0x4E00 + n * n % 9973) for n in range(2000))
        store.ingest(write(co, {"hr/long.md": long}))

        [held] = store.ingest(write(co, {"part.md": long[500:800]})).held

        assert "matches co/hr/long.md" in held

    def test_a_file_moved_into_a_restricted_folder_closes_at_once_and_opens_when_the_folder_is_named(self, store, co):
        move(co / "menu.md", co / "hr/menu.md")

        assert len(store.ingest(co / "hr").held) == 1
        assert readers(store, "soup") == set()
        store.ingest(co / "hr", roles="hr")
        assert readers(store, "soup") == {"hr"}

    def test_a_folder_moved_into_a_restricted_one_does_not_bring_its_wider_rule(self, store, co):
        store.ingest(write(co / "team", {"plan.md": "The plan is to grow."}), roles=["staff", "hr"])
        move(co / "team", co / "hr/team")

        store.ingest(co)

        assert readers(store, "plan") == {"hr"}

    @pytest.mark.parametrize("stop_at", [0, 1])
    def test_an_interruption_before_anything_was_stored_loses_no_restriction(self, store, tmp_path, stop_at):
        def stop(done, total, seen):
            if done == stop_at:
                raise KeyboardInterrupt

        folder = write(tmp_path / "co", FILES)
        with suppress(KeyboardInterrupt):
            store.ingest(folder / "hr", roles="hr", progress=stop)
        move(folder / "hr/pay.md", folder / "wages.md")
        move(folder / "hr", folder / "people")

        store.ingest(write(folder, {"people/new.md": "A bonus is planned."}), prune=True)

        assert readers(store, "salary march bonus") == {"hr"}

    def test_documents_that_are_only_alike_are_not_held_back(self, store, co):
        footer = "This document belongs to Acme Limited and may not be passed on without written leave."
        alike = {
            "hr/a.md": f"Ann is leaving in June, and her team of five will be split between two others. {footer}",
            "b.md": f"The car park is closed on Sundays, and bicycles may be left in the shed at any time. {footer}",
            "reviews.md": "Customers like the soup.",
        }
        store.ingest(write(co, alike) / "hr")

        assert store.ingest(co).held == []

    def test_a_new_folder_with_its_own_readers_may_share_a_document(self, store, co, tmp_path):
        report = store.ingest(write(tmp_path / "board", {"pay.md": PAY}), roles="board")

        assert (report.held, report.widened) == ([], ["board/pay.md: from hr to board."])
        assert readers(store, "salary") == {"hr", "board"}


class TestRows:
    def test_a_row_takes_no_id_that_another_file_with_other_readers_has(self, store, co):
        store.ingest(write(co, {"rows.jsonl": row(1, "The lift is slow.")}))

        [failure] = store.ingest(write(co, {"hr/rows.jsonl": row(1, "A bonus is planned.")}), prune=True).failures

        assert "already belongs to" in failure
        assert (readers(store, "bonus"), readers(store, "lift")) == (set(), {"staff"})

    def test_a_row_that_moves_between_folders_is_open_to_no_one_new(self, store, co):
        store.ingest(write(co, {"rows.jsonl": row(1, "Lift."), "hr/rows.jsonl": row(2, "Bonus.")}))

        report = store.ingest(write(co, {"rows.jsonl": row(2, "Bonus, new."), "hr/rows.jsonl": row(1, "Lift, new.")}))

        assert (len(report.held), report.failures, readers(store, "bonus lift")) == (2, [], set())

    def test_a_row_says_who_reads_it_but_does_not_undo_set_access(self, store, co):
        for role in "hr", "board":
            store.ingest(write(co, {"rows.jsonl": row(1, "Bonus.", roles=[role, "staff"])}))
            assert readers(store, "bonus") == {role, "staff"}
        store.set_access("1", roles="board")

        store.ingest(write(co, {"rows.jsonl": row(1, "Bonus, new.", roles=["board", "staff"])}))

        assert readers(store, "bonus") == {"board"}


class TestTheFileOfRules:
    @pytest.fixture
    def co(self, store, tmp_path):
        folder = write(tmp_path / "co", FILES | {"cragline-rights.toml": RULES})
        store.ingest(folder)
        return folder

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_it_holds_from_above_the_ingested_folder_and_is_no_document(self, store, tmp_path, encoding):
        folder = write(tmp_path / "co", FILES)
        (folder / "cragline-rights.toml").write_bytes(RULES.replace("\n", "\r\n").encode(encoding))

        store.ingest(folder / "hr")
        store.ingest(tmp_path)

        assert (readers(store, "salary"), readers(store, "soup"), len(store.documents())) == ({"hr"}, {"staff"}, 3)

    def test_a_change_narrows_at_once_and_widens_only_when_asked(self, store, co):
        write(co, {"cragline-rights.toml": RULES.replace('["hr"]', '["board"]')})
        before = store.documents()

        rehearsal = store.ingest(co, widen=True, dry_run=True)
        assert (rehearsal.widened[0], store.documents()) == ("co/hr/pay.md: from nobody to board.", before)

        assert len(store.ingest(co).held) == 2
        assert readers(store, "salary") == set()
        store.ingest(co / "hr", widen=True)
        assert readers(store, "salary") == {"board"}

    def test_a_rule_that_is_removed_still_covers_new_files(self, store, co):
        (co / "cragline-rights.toml").unlink()

        assert len(store.ingest(write(co, {"hr/new.md": "A bonus is planned."})).held) == 2
        assert readers(store, "bonus salary") == {"hr"}
        store.ingest(co, widen=True)
        assert readers(store, "bonus") == set(ROLES)

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ('[rules]\nHR = { roles = ["hr"] }', "restricts 'HR', which is no file or folder"),
            ('[rules]\n"hr/*" = { roles = ["hr"] }', "no patterns"),
            ('[rules]\nhr = { role = ["hr"] }', "names no readers"),
            ("[rules]\nhr = { roles = [] }", "names no readers"),
            ('[rules]\nmenu.md = { roles = ["hr"] }', "quote its path"),
            ('[rules]\n"../x" = "everyone"', "leads out"),
            ('hr = { roles = ["hr"] }', "it has `hr`"),
            ('[rules]\nhr = { roles = "hr, legal" }', "has a comma"),
            ("[rules\n", "line 1"),
            ('[rules]\n"a\\u0000" = "everyone"', "is not a path"),
        ],
    )
    def test_a_mistake_in_it_stops_the_ingestion(self, store, co, text, message):
        write(co, {"cragline-rights.toml": text, "hr/new.md": "A bonus is planned."})

        with pytest.raises(UsageError, match=message):
            store.ingest(co)
        assert len(store.documents()) == 3

    def test_neither_a_command_nor_a_misspelt_name_gets_round_it(self, store, co):
        with pytest.raises(UsageError, match="change it there"):
            store.ingest(co / "hr", roles="staff")
        move(co / "cragline-rights.toml", co / "cragline_rights.toml")
        with pytest.raises(UsageError, match="looks like a file of rules"):
            store.ingest(co)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_rules_hold_in_a_folder_whose_name_is_not_utf_8(store, tmp_path):
    folder = write(tmp_path / "caf\udce9", FILES | {"cragline-rights.toml": RULES})
    (folder / "link.md").symlink_to("hr/reviews.md")

    store.ingest([folder / "hr/pay.md", folder / "link.md"])

    assert (readers(store, "salary"), readers(store, "march")) == ({"hr"}, set())


def test_a_rule_that_another_process_narrows_meanwhile_holds_for_the_files_still_to_be_written(store, tmp_path):
    folder = write(tmp_path / "co", FILES)
    (other := tmp_path / "co/hr/later").mkdir()
    write(other, {"z.md": "A bonus is planned."})

    def restrict(done, total, seen):
        if done == 0:
            with suppress(KeyboardInterrupt):
                store.ingest(other, roles="hr", progress=interrupt)

    def interrupt(*_):
        raise KeyboardInterrupt

    store.ingest(folder, progress=restrict)

    assert readers(store, "bonus") == {"hr"}


def test_forgetting_erases_a_files_name_and_fingerprint_and_keeps_its_rule(store, co):
    write(co, {"dismissal-roe.md": "Roe leaves on Friday after a hearing.", "copy.md": "Soup."})
    store.ingest(co / "dismissal-roe.md", roles="board", users="zelda")
    shutil.copy(co / "dismissal-roe.md", co / "copy.md")
    assert "dismissal-roe" in store.ingest(co).held[0]
    store.ingest(write(co, {"dismissal-roe.md": "Roe stays."}))

    store.forget("dismissal-roe.md", user="zelda")

    assert (
        files_holding(store.database.folder, b"dismissal-roe") == files_holding(store.database.folder, b"zelda") == []
    )
    store.ingest(co)
    assert readers(store, "stays") == {"board"}
