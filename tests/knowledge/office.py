"""A company's files, changed at random and ingested, beside a plain model of who may read what.

Each text has a mark that follows it through moves, copies and edits. Only the model knows the marks.
"""

import json
import os
import random
import re
import shutil
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from unittest import mock

from sqlalchemy import bindparam, select

from cragline import Principal, UsageError
from cragline.knowledge import ingestion
from cragline.knowledge.store import Store
from cragline.policies.access import Access, may_read
from cragline.storage.tables.catalogue import documents

EVERYONE = frozenset({"guest", "staff", "hr", "board"})
ROLES = [[], ["staff"], ["hr"], ["board"], ["hr", "board"], ["staff", "hr"]]
FOLDERS = [".", "hr", "hr/pay", "public", "board", "people"]
NAMES = ["a.md", "b.md", "c.txt", "d.md"]
WORDS = [f"{first}{second}" for first in "bcdfghklmnprstvz" for second in ("an", "el", "im", "or", "us", "ax", "ey")]
TOP = PurePosixPath(".")
STORED = select(*documents.c["id", "source", "text", "access"]).where(documents.c.tenant == bindparam("tenant"))
ASKERS = {role: Principal(roles=[role]) for role in EVERYONE}


def readers_of(roles):
    return frozenset(roles) or EVERYONE


def who_may_read(stored):
    access = Access(**stored)
    return frozenset(role for role, asker in ASKERS.items() if may_read(asker, asker.tenant, access))


@contextmanager
def catalogue_only():
    """Rights are decided in the catalogue. Cutting, embedding and indexing would take most of the time."""
    with (
        mock.patch.object(Store, "settle", lambda *_, **__: None),
        mock.patch.object(ingestion, "embed_documents", lambda cuts, *_: ([[] for _ in cuts], 0)),
        mock.patch.object(ingestion.Ingestion, "_reusable", lambda _, changed, *__: (changed, {})),
        mock.patch.object(ingestion, "BATCH_CHARACTERS", 600),
    ):
        yield


class Office:
    def __init__(self, knowledge, home, seed):
        self.knowledge, self.home, self.random, self.tenant = knowledge, home, random.Random(seed), f"seed{seed}"
        self.release, self.marks = 0, 0
        (home / "r0/co").mkdir(parents=True)
        (home / "current").symlink_to("r0")
        self.root = home / "current/co"
        #: Roles by path: as commands gave them, as the file says now, and as it said when it was last ingested.
        self.given, self.written, self.declared = {}, {}, {}
        #: By mark: who could last read it, and the rules that it has had its readers from.
        self.readers, self.ruled_by = {}, defaultdict(set)
        self.stored, self.log, self.counts = {}, [], Counter()

    def play(self, steps):
        for folder in ".", "hr", self.random.choice(FOLDERS):
            self.create(folder)
        outer, stops = self.random.choice([None, ["staff"]]), [None] * 4 + [0, 1]
        if self.random.random() < 0.5:
            self.ingest(PurePosixPath("hr"), ["hr"], stop_at=self.random.choice(stops))
        else:
            self.written[PurePosixPath("hr")] = ["hr"]
            self._write_rules()
        self.ingest(TOP, outer, stop_at=self.random.choice(stops))
        changes = [self.create, self.edit, self.delete, self.copy, self.link, self.rename_folder, self.deploy]
        changes += [self.move, self.move, self.add_row, self.move_row, self.write_rule, *[self.some_ingestion] * 4]
        for _ in range(steps):
            change = self.random.choice(changes)
            self.counts[change.__name__] += 1
            change()
        self.written = {path: roles for path, roles in self.written.items() if (self.root / path).exists()}
        self._write_rules()
        self.ingest(TOP, None, prune=True)
        if self.random.random() < 0.1:
            assert self.ingest(TOP, None, prune=True, widen=True).held == []

    def create(self, folder=None):
        self._note("create", path := self._spot(folder))
        path.unlink(missing_ok=True)
        path.write_text(self._text())

    def edit(self, path=None):
        if path := path or self._file():
            self._note("edit", path)
            words = path.read_text().split()
            words[self.random.randrange(1, len(words))] = self.random.choice(WORDS)
            path.write_text(" ".join(words + self.random.choices(WORDS, k=self.random.choice([0, 6]))))

    def delete(self):
        if path := self._file():
            self._note("delete", path)
            path.unlink()

    def move(self):
        if (path := self._file()) and not path.is_symlink():
            self._note("move", path, target := self._spot())
            path.replace(target)
            if self.random.random() < 0.5:
                self.edit(target)

    def copy(self):
        if (path := self._file()) and (target := self._spot()) != path:
            self._note("copy", path, target)
            text = path.read_text()
            target.unlink(missing_ok=True)
            target.write_text(text)

    def link(self):
        if (path := self._file()) and not path.is_symlink() and not os.path.lexists(target := self._spot()):
            is_hard = self.random.random() < 0.3
            self._note("hard link" if is_hard else "link", path, target)
            target.hardlink_to(path) if is_hard else target.symlink_to(os.path.relpath(path, target.parent))

    def rename_folder(self):
        old, new = (self.root / name for name in self.random.sample([*FOLDERS[1:], "hr/old", "public/old", "HR"], 2))
        if old.is_dir() and not new.exists() and not new.is_relative_to(old):
            is_copy = self.random.random() < 0.3
            self._note("copy folder" if is_copy else "rename", old, new)
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(old, new, symlinks=True) if is_copy else old.rename(new)

    def deploy(self):
        self._note("deploy")
        old, self.release = self.home / f"r{self.release}", self.release + 1
        shutil.copytree(old, self.home / f"r{self.release}", symlinks=True)
        (self.home / "current").unlink()
        (self.home / "current").symlink_to(f"r{self.release}")
        if self.random.random() < 0.5:
            shutil.rmtree(old)

    def add_row(self, row=None):
        row = row or json.dumps({"_id": self.random.randrange(3), "text": self._text()})
        self._note("add row", path := self._spot().with_name("rows.jsonl"), row[:25])
        with path.open("a") as file:
            print(row, file=file)

    def move_row(self):
        if files := [path for path in sorted(self.root.rglob("*.jsonl")) if path.read_text()]:
            self._note("take row", path := self.random.choice(files))
            row, *rest = path.read_text().splitlines(keepends=True)
            path.write_text("".join(rest))
            self.add_row(row.strip())

    def write_rule(self):
        path = self._path()
        if self.written.pop(path, None) is None or self.random.random() < 0.5:
            self.written[path] = self.random.choice(ROLES)
        self._note("write rules", self.written)
        self._write_rules()

    def some_ingestion(self):
        path, chance = self._path(), self.random.random()
        again = self.given.get(path) if chance < 0.6 else None
        roles = self.random.choice(ROLES) if chance < 0.2 else again
        flags = {"prune": self.random.random() < 0.6, "widen": self.random.random() < 0.08}
        self.ingest(path, roles, stop_at=self.random.choice([None] * 4 + [0, 1, 2]), **flags)

    def ingest(self, path, roles, *, stop_at=None, **flags):
        self._note("ingest", path, roles, flags, stop_at)
        options = {"tenant": self.tenant, "roles": roles, **flags}
        before, rules, report = self.stored, self._rules(), None

        def progress(done, total, seen):
            if done == stop_at:
                raise KeyboardInterrupt

        try:
            rehearsal = None
            if self.random.random() < 0.1:
                rehearsal = self.knowledge.ingest(self.root / path, dry_run=True, **options)
                assert self._stored() == before, "a dry run changed something"
            with suppress(KeyboardInterrupt):
                report = self.knowledge.ingest(self.root / path, progress=progress, **options)
        except UsageError as refusal:
            assert "cragline-rights.toml" in str(refusal)
            assert self._stored() == before, "a refused command changed something"
            self.counts["refused"] += 1
            return None
        self.declared = dict(self.written)
        self.given = {at: one for at, one in self.given.items() if at not in self.declared}
        if roles is not None and path not in self.declared:
            self.given[path] = roles
        self.stored = after = self._stored()
        self._check_gains(before, after, rules, path, roles, flags.get("widen"))
        if report:
            self._check_rules(after, path, report)
            assert not rehearsal or (rehearsal.held, rehearsal.widened) == (report.held, report.widened)
        self.counts.update(ingestions=1, interrupted=report is None, held=bool(report and report.held))
        return report

    def _check_gains(self, before, after, old_rules, path, roles, widen):
        """Nobody gains a text, unless the command says so."""
        now = defaultdict(frozenset)
        for doc_id, (place, mark, readers) in after.items():
            ruled = self._nearest(place)
            if gained := readers - self.readers.get(mark, readers):
                says_so = widen and place.is_relative_to(path)
                if roles is not None and ruled == path and gained <= readers_of(roles):
                    was_around = any(path.is_relative_to(rule) for rule in self.ruled_by[mark])
                    is_new_folder = not any(there.is_relative_to(path) for there, _, _ in before.values())
                    says_so = says_so or was_around or is_new_folder or (place == path and old_rules.get(path) != roles)
                assert says_so, f"{doc_id} at {place} gave {mark} to {sorted(gained)}"
                self.counts["widened"] += 1
            now[mark] |= readers
        self.readers |= now
        for place, mark, readers in after.values():
            if readers == self._ruled(place):
                self.ruled_by[mark].add(self._nearest(place))

    def _check_rules(self, after, path, report):
        """A file that was read has the readers that the rules give now, or the report says that it has not."""
        kept = [
            PurePosixPath(found[1]) for one in report.held if (found := re.match(r"[^\s:]+:?(\S*) keeps a rule", one))
        ]
        for doc_id, (place, mark, readers) in after.items():
            file = self.root / place
            if not (
                place.is_relative_to(path) and file.is_file() and mark in file.read_text().replace('"', " ").split()
            ):
                continue
            if file.suffix == ".jsonl" and report.failures:
                continue
            is_told = any(sentence.startswith(f"{doc_id} ") for sentence in report.held)
            if folders := [folder for folder in kept if place.is_relative_to(folder)]:
                if (inner := max(folders)).is_relative_to(self._nearest(place)) and not is_told:
                    self.ruled_by[mark].add(inner)
                continue
            assert readers <= self._ruled(place), f"{doc_id} is open to {sorted(readers)}, against its rule"
            if not file.is_symlink():
                assert readers == self._ruled(place) or is_told, f"{doc_id} is held back, and nobody is told"
            elif not kept:
                target = PurePosixPath(os.path.relpath(file.resolve(), self.root.resolve()))
                assert readers <= self._ruled(target), f"the link {doc_id} is more open than its target"

    def _stored(self):
        """By document id: its path in the company's folder, its mark, and who may read it."""
        with self.knowledge.database.read() as connection:
            rows = connection.execute(STORED, {"tenant": self.tenant}).all()
        return {
            row.id: (PurePosixPath(row.source.partition("/co/")[2]), row.text.split()[0], who_may_read(row.access))
            for row in rows
        }

    def _rules(self):
        return self.given | self.declared

    def _nearest(self, place):
        return next((path for path in (place, *place.parents) if path in self._rules()), TOP)

    def _ruled(self, place):
        return readers_of(self._rules().get(self._nearest(place), []))

    def _write_rules(self):
        values = {
            path: f"{{ roles = {json.dumps(roles)} }}" if roles else '"everyone"'
            for path, roles in self.written.items()
        }
        file = self.root / "cragline-rights.toml"
        file.write_text("[rules]\n" + "".join(f'"{path}" = {value}\n' for path, value in values.items()))
        if not values:
            file.unlink()

    def _text(self):
        self.marks += 1
        return " ".join([f"mark{self.marks}", *self.random.choices(WORDS, k=self.random.choice([40, 40, 120]))])

    def _file(self):
        files = [path for path in sorted(self.root.rglob("*")) if path.name in NAMES and path.is_file()]
        return self.random.choice(files) if files else None

    def _spot(self, folder=None):
        path = self.root / (folder or self.random.choice(FOLDERS)) / self.random.choice(NAMES)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _path(self):
        """Mostly a folder, and sometimes a file."""
        if self.random.random() < 0.08 and (file := self._file()):
            return PurePosixPath(file.relative_to(self.root))
        folders = [".", *(folder for folder in FOLDERS if (self.root / folder).is_dir())]
        return PurePosixPath(self.random.choice(folders))

    def _note(self, *what):
        self.log.append(" ".join(str(one.relative_to(self.root) if isinstance(one, Path) else one) for one in what))


def play(knowledge, home, seed, steps):
    """Play one sequence, and give how often each thing happened in it."""
    office = Office(knowledge, home / str(seed), seed)
    try:
        office.play(steps)
    except Exception as failure:
        failure.add_note("\n".join([f"Seed {seed}:", *office.log]))
        raise
    finally:
        shutil.rmtree(office.home)
    return office.counts
