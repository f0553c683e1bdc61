"""Fuzz the SPIR-V reader: `python -m tests.spirv.fuzz_spirv -max_total_time=600`.

Anything but the workbench's own error ends the run.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["workbench.compiler", "workbench.spirv.mix"]):
    from workbench.spirv import mix
    from workbench.spirv.reflection import reflect

import workbench as wb


def read(data):
    with contextlib.suppress(wb.SpirvError):
        interface = reflect(data, data, None, {0: b"\2\0\0\0"})
        assert interface.push_bytes >= 0
        mix.count(data, interface.entry)


def mutate(data, most, seed):
    """Mostly whole words, since a changed length ends the reading at once."""
    if seed % 8 == 0 or len(data) < 24:
        return atheris.Mutate(data, most)
    at = seed // 8 % (len(data) // 4) * 4
    return data[:at] + atheris.Mutate(data[at : at + 4], 4).ljust(4, b"\0") + data[at + 4 :]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for name in ("saxpy_vec4", "reduce_tree", "convolve_naive", "matmul_half_cooperative"):
            wb.registry[name].configure({"optimize": "none"}).save(Path(corpus, f"{name}.spv"))
        atheris.Setup([*sys.argv, corpus], read, custom_mutator=mutate)
        atheris.Fuzz()
