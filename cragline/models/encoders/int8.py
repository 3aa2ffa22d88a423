"""Linear layers in 8-bit integers, at nearly the accuracy of fp32."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from cragline.models.encoders.graph import Graph
from cragline.models.encoders.runtime import Floats


class Int8Graph(Graph):
    """`peaks` holds, for each layer to be quantised, the largest value seen in each of its input channels."""

    def __init__(self, folder: Path, peaks: Mapping[str, Floats]) -> None:
        super().__init__(folder)
        self._peaks = peaks

    def linear(self, name: str, x: str, weight: Floats, bias: Floats) -> str:
        if name not in self._peaks:
            return self.exact_linear(x, weight, bias)
        damping = _damping(self._peaks[name], weight)
        integers, scales = quantise(weight * damping)
        damped = self.op("Mul", x, 1 / damping)
        return self.op("com.microsoft.DynamicQuantizeMatMul", damped, integers.T, scales, "", bias)

    def look_up(self, table: Floats, ids: str) -> str:
        return self.op("Cast", self.op("Gather", table.astype(np.float16), ids), to=TensorProto.FLOAT)


def quantise(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integers and one scale for each row.

    Without VNNI, x86 multiplies two neighbouring weights by inputs of up to 255 and adds them in 16 bits, which
    saturate. Keeping each such pair's sum within 128 rules that out, and costs less than dropping to 7 bits.
    """
    largest = np.maximum(abs(weight).max(1), abs(weight[:, ::2] + weight[:, 1::2]).max(1))
    scales = (np.maximum(largest, 1e-12) / 127).astype(np.float32)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


def _damping(peaks: Floats, weight: Floats) -> Floats:
    """Inputs share one scale, so a few loud channels would drown the rest: move half their range into the weights.

    A channel that was quiet on the probes may not be on other text, so none counts as quieter than the median.
    """
    loudness = np.maximum(peaks, max(float(np.median(peaks)), 1e-6))
    size = np.sqrt(np.square(weight).mean(0))
    return np.asarray(np.sqrt(loudness / np.maximum(size, size.mean() / 10)), np.float32)
