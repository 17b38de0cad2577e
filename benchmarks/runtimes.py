"""The namer's image encoder in torch, ONNX Runtime and OpenVINO, on one thread.

    pip install onnx onnxruntime openvino
    python -m benchmarks.runtimes

The detector and the verifier are built of the same layers. The runtimes take turns on one crop of
the sample photograph, and each vector is compared with torch's in fp32.
"""

import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import torch
from onnxruntime.quantization import quantize_dynamic
from skimage.data import stereo_motorcycle
from skimage.transform import resize
from transformers import SiglipVisionModel

from groundqa_perception.adapters.int8 import quantise

TURNS = 6


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = SiglipVisionModel.from_pretrained("google/siglip-base-patch16-224").eval()

    def forward(self, pixels):
        return self.model(pixel_values=pixels).pooler_output


def runtimes(folder, pixels):
    exact, small, tensor = Pooled(), Pooled(), torch.from_numpy(pixels)
    for name, layer in list(small.named_modules()):
        if type(layer) is torch.nn.Linear and "encoder" in name:
            quantise(layer)
    files = {"fp32": folder / "fp32.onnx", "int8": folder / "int8.onnx"}
    torch.onnx.export(exact, (tensor,), files["fp32"], input_names=["pixels"], dynamo=False)
    quantize_dynamic(*files.values(), ["MatMul"], per_channel=True, reduce_range=True)
    yield "torch fp32", lambda: exact(tensor).numpy()
    yield "torch int8", lambda: small(tensor).numpy()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for precision, file in files.items():
        session = onnxruntime.InferenceSession(file, options)
        yield f"ONNX Runtime {precision}", lambda run=session.run: run(None, {"pixels": pixels})[0]
    compiled = openvino.compile_model(files["fp32"], "CPU", {"INFERENCE_NUM_THREADS": 1})
    yield "OpenVINO, its own choice", lambda: compiled(pixels)[0]


def main():
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    crop = resize(stereo_motorcycle()[0][80:452, 110:685], (224, 224))
    pixels = np.ascontiguousarray((2 * crop - 1).transpose(2, 0, 1)[None], np.float32)
    seconds, vectors = defaultdict(list), {}
    with tempfile.TemporaryDirectory() as folder:
        encoders = dict(runtimes(Path(folder), pixels))
        for _ in range(TURNS):
            for name, encode in encoders.items():
                started = time.process_time()
                vectors[name] = encode()[0]
                seconds[name].append(time.process_time() - started)
    for name, vector in vectors.items():
        exact = vectors["torch fp32"]
        cosine = vector @ exact / np.linalg.norm(vector) / np.linalg.norm(exact)
        print(f"{name}: {np.median(seconds[name]):.3f} s, cosine {cosine:.4f}")


if __name__ == "__main__":
    main()
