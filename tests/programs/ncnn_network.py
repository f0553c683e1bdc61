"""Runs a small network with ncnn on the first Vulkan device, and prints the sum of its output."""

import tempfile
from pathlib import Path

import ncnn
import numpy as np

LAYERS = """7767517
5 5
Input data 0 1 data
Convolution conv 1 1 data a 0=8 1=3 4=1 5=1 6=288
Sigmoid sigmoid 1 1 a b
Pooling pool 1 1 b c 0=0 1=2 2=2
UnaryOp square 1 1 c out 0=4
"""

generator = np.random.default_rng(2)
weights = generator.standard_normal(288 + 8, np.float32) / 6
net = ncnn.Net()
net.opt.use_vulkan_compute = True
net.set_vulkan_device(0)
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "param").write_text(LAYERS)
    Path(folder, "bin").write_bytes(bytes(4) + weights.tobytes())
    net.load_param(f"{folder}/param")
    net.load_model(f"{folder}/bin")
picture = generator.random((4, 16, 16), np.float32)
with net.create_extractor() as extractor:
    extractor.input("data", ncnn.Mat(picture))
    print(np.array(extractor.extract("out")[1]).sum())
net.clear()
del extractor, net
ncnn.destroy_gpu_instance()
