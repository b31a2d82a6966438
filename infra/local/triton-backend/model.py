"""Lets a Triton that has only its Python back end serve `backend: "onnxruntime"` on a CPU."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        self._outputs = [output["name"] for output in config["output"]]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        file = Path(arguments["model_repository"], arguments["model_version"], "model.onnx")
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def execute(self, requests: list[Any]) -> list[Any]:
        """Triton batches only requests of one shape."""
        inputs = [triton.get_input_tensor_by_name(one, "pixels").as_numpy() for one in requests]
        outputs = self._session.run(self._outputs, {"pixels": np.concatenate(inputs)})
        ends = np.cumsum([len(pixels) for pixels in inputs])[:-1]
        return [
            triton.InferenceResponse(list(map(triton.Tensor, self._outputs, shares)))
            for shares in zip(*(np.split(output, ends) for output in outputs), strict=True)
        ]
