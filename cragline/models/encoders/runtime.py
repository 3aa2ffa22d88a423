"""onnxruntime, set up so that a text's result depends neither on its neighbours nor on the number of cores."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cragline.core.errors import ModelLoadError
from cragline.core.pool import Pool
from cragline.models.encoders import settings

Floats = NDArray[np.float32]
Item = TypeVar("Item")
Result = TypeVar("Result")

#: What each input of a graph is given: ours, and those of a model that Hugging Face's tools exported.
FEEDS = {"ids": "ids", "types": "types", "input_ids": "ids", "token_type_ids": "types", "attention_mask": "mask"}

_WORKER = "cragline-encoder"
#: How long a text that can wait is overtaken. Without an end to that, a busy server would ingest nothing.
_PATIENCE_SECONDS = 2.0


def onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import
    import onnxruntime  # type: ignore[import-untyped]

    return onnxruntime


def providers() -> list[str]:
    if settings.device() == "cpu":
        return ["CPUExecutionProvider"]
    if "CUDAExecutionProvider" not in onnxruntime().get_available_providers():
        raise ModelLoadError("CRAGLINE_DEVICE is cuda, but onnxruntime has no GPU support; install onnxruntime-gpu.")
    return ["CUDAExecutionProvider", "CPUExecutionProvider"]


class Session:
    """Runs one unpadded text at a time. Many threads may call it at once.

    The calling thread does the work, with the help of `threads - 1` others that all callers share.
    """

    def __init__(self, path: Path, threads: int = 1) -> None:
        ort = onnxruntime()
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it would starve other questions
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # the graph is written fused
        options.enable_mem_pattern = False  # a plan for each length of text would be kept for ever
        options.log_severity_level = 4
        self._session = ort.InferenceSession(str(path), options, providers=providers())
        self._inputs = {
            given.name: np.int64 if given.type == "tensor(int64)" else np.int32 for given in self._session.get_inputs()
        }
        if threads > 1:
            # Never freed: at the exit of a forked process, that would wait for ever for the parent's threads.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))

    def run(self, ids: Sequence[int], types: Sequence[int]) -> list[Floats]:
        values = {"ids": ids, "types": types, "mask": [1] * len(ids)}
        feed = {name: np.array([values[FEEDS[name]]], kind) for name, kind in self._inputs.items()}
        outputs: list[Floats] = self._session.run(None, feed)
        return outputs


def across_cores(work: Callable[[Item], Result], items: Sequence[Item], *, can_wait: bool = False) -> list[Result]:
    """Each core works on a text of its own, however many threads call this at once.

    A caller queues only a few texts at a time, so callers take turns. Texts that `can_wait`, as an ingestion's do, are
    overtaken by the others for a while: a question then waits only for those that have begun.
    """
    if threading.current_thread().name.startswith(_WORKER):
        return [work(item) for item in items]
    cores = settings.threads()
    pool, room = _pool(cores, os.getpid()), threading.Semaphore(cores + 1)
    futures = []
    for item in items:
        room.acquire()
        futures.append(pool.submit(partial(work, item), time.monotonic() + can_wait * _PATIENCE_SECONDS))
        futures[-1].add_done_callback(lambda _: room.release())
    return [future.result() for future in futures]


@cache
def _pool(cores: int, process: int) -> Pool:
    """One for each process, because threads do not survive a fork."""
    return Pool(cores, _WORKER)
