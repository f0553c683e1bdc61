"""From a key in the explorer to its result on screen, in JupyterLab. It needs the extra "dev"."""

import random
import statistics
import tempfile
from pathlib import Path

from tests.explorer.lab import jupyter_lab

CELL = """
import numpy as np, workbench as wb
x, y = np.random.rand(2, 1 << 16).astype(np.float32)
shader = wb.compile(wb.registry["saxpy"].source.replace("a * x[", "(a + 0.{}e-20) * x["))
wb.explore(shader, dict(x=x, y=y, a=2.0, n=x.size), x.size, expect=dict(y=2 * x + y))
"""
KEYS = 20


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder)) as lab:
        # Every key makes a source that no cache has seen.
        page = lab.open(CELL.format(random.randrange(10**9)), height=900)
        page.get_by_text("Up to date.").wait_for()
        lab.replace("a + 0.", "a + 0.")
        waits = []
        for _ in range(KEYS):
            waits.append(lab.time_key(random.choice("123456789")))
            page.keyboard.press("ArrowLeft")
    first, final = zip(*waits, strict=True)
    for name, times in {"first time": first, "final time": final}.items():
        print(f"Key to {name}: median {statistics.median(times):.0f} ms, most {max(times):.0f} ms")


if __name__ == "__main__":
    main()
