"""Runs the kernels in wgsl/ with wgpu over Vulkan, and prints the sum of their results.

Each is sound, and is checked against NumPy. With the argument `faulty`, each has one fault put in.
With `debug`, wgpu names its objects and gives the modules their source lines.
"""

import sys
from pathlib import Path

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

IS_FAULTY = "faulty" in sys.argv
set_instance_extras(backends=["Vulkan"], flags=["Debug"] if "debug" in sys.argv else [])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
generator = np.random.default_rng(4)


def buffer(array, usage="STORAGE"):
    return device.create_buffer_with_data(data=array, usage=f"{usage}|COPY_SRC")


def read(resource, dtype):
    return np.frombuffer(device.queue.read_buffer(resource), dtype)


def launch(name, groups, *resources):
    """Run a kernel. If it is to be faulty, the lines that end in `// needed` are left out."""
    lines = (Path(__file__).parent / f"wgsl/{name}.wgsl").read_text().splitlines()
    code = "\n".join("" if IS_FAULTY and e.endswith("// needed") else e for e in lines)
    stage = {"module": device.create_shader_module(label=name, code=code), "entry_point": name}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    bound = [{"buffer": e} if isinstance(e, wgpu.GPUBuffer) else e.create_view() for e in resources]
    entries = [{"binding": binding, "resource": each} for binding, each in enumerate(bound)]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.dispatch_workgroups(*groups)
    work.end()
    device.queue.submit([encoder.finish()])


def matmul():
    a, b = generator.random((20, 27), np.float32), generator.random((27, 19), np.float32)
    c = buffer(np.zeros((20, 19), np.float32))
    launch("matmul", (2, 2), buffer(np.uint32([20, 19, 27, 0]), "UNIFORM"), buffer(a), buffer(b), c)
    return read(c, np.float32), a @ b


def histogram():
    values, bins = generator.integers(0, 64, 1000, np.uint32), buffer(np.zeros(64, np.uint32))
    launch("histogram", (3,), buffer(values), bins)
    return read(bins, np.uint32), np.bincount(values, minlength=64)


def argmax():
    x, places = generator.random((5, 100), np.float32), buffer(np.zeros(5, np.uint32))
    launch("argmax", (5,), buffer(x), places)
    return read(places, np.uint32), x.argmax(1)


def median():
    x = generator.random(150, np.float32)
    y = buffer(np.zeros_like(x))
    launch("median", (3,), buffer(x), y)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 2, "edge"), 5)
    return read(y, np.float32), np.median(windows, axis=1)


def scan():
    x = generator.integers(0, 9, (3, 64), np.uint32)
    y = buffer(x)
    launch("scan", (3,), y)
    return read(y, np.uint32), x.cumsum(1)


def compact():
    x = generator.standard_normal(200, np.float32)
    kept = buffer(np.zeros(201, np.uint32))
    launch("compact", (4,), buffer(x), kept)
    got = read(kept, np.uint32)
    return np.sort(got[1 : 1 + got[0]]), np.flatnonzero(x > 0)


def box_filter():
    x, size = generator.random((13, 21), np.float32), (21, 13, 1)
    source, target = (
        device.create_texture(size=size, format="r32float", usage=usage)
        for usage in ("STORAGE_BINDING|COPY_DST", "STORAGE_BINDING|COPY_SRC")
    )
    device.queue.write_texture({"texture": source}, x, {"bytes_per_row": 84}, size)
    launch("box_filter", (3, 2), source, target)
    got = device.queue.read_texture({"texture": target}, {"bytes_per_row": 84}, size)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1, "edge"), (3, 3))
    return np.frombuffer(got, np.float32), windows.mean((2, 3))


total = 0.0
for kernel in (matmul, histogram, argmax, median, scan, compact, box_filter):
    got, wanted = kernel()
    assert IS_FAULTY or np.allclose(got, wanted.ravel(), rtol=1e-4), kernel.__name__
    total += float(wanted.sum())
print(total)
