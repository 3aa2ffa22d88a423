"""Writes an ONNX graph, with its weights in a file beside it that onnxruntime maps into memory."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from cragline.models.encoders.runtime import Floats

GRAPH, WEIGHTS = "model.onnx", "weights.bin"

#: The name of a value in the graph ("" for an input left out), a constant, or a constant list of integers.
Operand = str | NDArray[Any] | list[int]

_PAGE = 4096


class Graph:
    """An fp32 graph from token `ids` and `types`, both of shape (1, tokens)."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        #: The input of each linear layer, by the layer's name.
        self.linear_inputs: dict[str, str] = {}
        (folder / WEIGHTS).write_bytes(b"")

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.op_many(kind, 1, *operands, **attributes)[0]

    def op_many(self, kind: str, outputs: int, *operands: Operand, **attributes: Any) -> list[str]:
        domain, _, kind = kind.rpartition(".")
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        names = [f"{kind}_{next(self._numbers)}" for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, inputs, names, domain=domain, **attributes))
        return names

    def linear(self, name: str, x: str, weight: Floats, bias: Floats) -> str:
        """`x @ weight.T + bias`, in whatever precision this kind of graph gives to the layer `name`."""
        self.linear_inputs[name] = x
        return self.exact_linear(x, weight, bias)

    def exact_linear(self, x: str, weight: Floats, bias: Floats) -> str:
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def look_up(self, table: Floats, ids: str) -> str:
        return self.op("Gather", table, ids)

    def save(self, *outputs: str) -> Path:
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT32, [1, "tokens"]) for name in ("ids", "types")]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "encoder", inputs, results, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        (self._folder / GRAPH).write_bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )
        return self._folder / GRAPH

    def _constant(self, value: NDArray[Any] | list[int]) -> str:
        array = np.array(value, np.int64) if isinstance(value, list) else value
        name = f"constant_{next(self._numbers)}"
        small = array.nbytes < 4 * _PAGE
        self._constants.append(numpy_helper.from_array(array, name) if small else self._external(name, array))
        return name

    def _external(self, name: str, array: NDArray[Any]) -> Any:
        with (self._folder / WEIGHTS).open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE))
            place = {"location": WEIGHTS, "offset": file.tell(), "length": array.nbytes}
            file.write(np.ascontiguousarray(array).data)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor
