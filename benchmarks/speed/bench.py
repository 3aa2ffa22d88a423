"""The inputs that both sides are given, made once and kept, and the way a side is run."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from side import WARM_UP, rows

from cragline import Knowledge, Models
from cragline.knowledge import catalogue
from cragline.knowledge.chunking import indexed_text
from cragline.models.encoders.download import download
from cragline.models.encoders.sources import source_of

HERE = Path(__file__).parent
PEERS_PYTHON = HERE / ".venv/bin/python"
#: The embedder's weights as fastembed needs them. Its own copy is the same export, from another repository.
ONNX_EMBEDDER, ONNX_REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
#: The peers report usage and look for newer models unless they are told not to.
QUIET_PEERS = {
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass
class Bench:
    data: Path
    work: Path
    threads: int
    #: The share of each sample that is run.
    share: float

    def size(self, count):
        return max(2, round(count * self.share))

    def run(self, *command, given=None):
        """What a command printed, and the seconds from its start to its exit."""
        threads = dict.fromkeys(("CRAGLINE_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads))
        # Without bytecode, each start would time the compiling of every library.
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        began = time.perf_counter()
        done = subprocess.run(
            list(map(str, command)), input=given, capture_output=True, text=True, env=inherited | QUIET_PEERS | threads
        )
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
        return done.stdout.strip(), time.perf_counter() - began

    def timed_side(self, name, task, **options):
        python = sys.executable if name == "cragline" else PEERS_PYTHON
        printed, seconds = self.run(python, HERE / f"with_{name}.py", task, given=json.dumps(options, default=str))
        print(f"  {name} {task}: {seconds:.0f} s", file=sys.stderr)
        return json.loads(printed.rpartition("\n")[2]), seconds

    def side(self, name, task, **options):
        return self.timed_side(name, task, **options)[0]

    def sample(self, name, count, file="queries.jsonl", keep=lambda row: True):
        """From the second half of a set, since thresholds are fitted on the first."""
        every = rows(self.data / name / file)
        return list(filter(keep, every[len(every) // 2 :]))[: WARM_UP + self.size(count)]

    @cached_property
    def weights(self):
        """The folder of each default model as it was published, which is also what cragline builds from."""
        models = Models()
        models.warm()
        roles = ("embedder", "reranker", "reader", "checker")
        return {role: download(source_of(getattr(models, role).name)) for role in roles} | {"onnx": self.onnx(256)}

    def onnx(self, tokens):
        from huggingface_hub import snapshot_download

        def fill(folder):
            files = snapshot_download(ONNX_EMBEDDER, revision=ONNX_REVISION, allow_patterns=["*.json", "*/model.onnx"])
            self.side("fastembed", "cut_at", published=files, folder=folder, tokens=tokens)

        return self.kept(f"onnx-{tokens}", fill)

    def store(self, name):
        return self.kept(f"stores/{name}", lambda folder: _ingest(folder, self.data / name / "corpus.jsonl"))

    def corpus(self, name):
        """A store's chunks and vectors as plain files, so that a peer searches the same ones and embeds nothing."""
        return self.kept(f"corpora/{name}", lambda folder: _export(self.store(name), folder))

    def kept(self, name, fill):
        if not (folder := self.work / name).exists():
            print(f"  making {folder}, once", file=sys.stderr)
            shutil.rmtree(draft := Path(f"{folder}.draft"), ignore_errors=True)
            draft.mkdir(parents=True)
            fill(draft)
            draft.rename(folder)
        return folder


def _ingest(folder, path):
    with Knowledge(folder) as knowledge:
        knowledge.ingest(path)


def _export(store, folder):
    with Knowledge(store, create=False) as knowledge, knowledge.database.read() as connection:
        entries = catalogue.entries(connection)
    np.save(folder / "vectors.npy", np.stack([entry.vector for entry in entries]))
    with (folder / "chunks.jsonl").open("w", encoding="utf-8") as file:
        for entry in entries:
            text = indexed_text(entry.passage.title, entry.passage)
            print(json.dumps({"id": entry.id, "title": "", "text": text, "roles": []}), file=file)
