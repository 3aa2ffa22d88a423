"""onnxruntime, set up so that a text's result depends neither on its neighbours nor on the number of cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cragline.core.errors import ModelLoadError
from cragline.models.encoders import settings

Floats = NDArray[np.float32]
Item = TypeVar("Item")
Result = TypeVar("Result")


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
    """Runs one unpadded text at a time, on the calling thread. Many threads may call it at once."""

    def __init__(self, path: Path) -> None:
        ort = onnxruntime()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # the graph is written fused
        options.enable_mem_pattern = False  # a plan for each length of text would be kept for ever
        options.log_severity_level = 4
        self._session = ort.InferenceSession(str(path), options, providers=providers())

    def run(self, ids: Sequence[int], types: Sequence[int]) -> list[Floats]:
        feed = {"ids": np.array([ids], np.int32), "types": np.array([types], np.int32)}
        outputs: list[Floats] = self._session.run(None, feed)
        return outputs


def across_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Cores work on separate texts, because threads that share one short text mostly wait for each other."""
    workers = min(settings.threads(), len(items))
    if workers <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers, thread_name_prefix="cragline-encoder") as pool:
        return list(pool.map(work, items))
