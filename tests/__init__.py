"""The tests, in a folder for each package."""

import os
import sys

# They start Python hundreds of times. Many containers forbid it to keep bytecode, and each start
# would then compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# NumPy would start a thread for each core in each of those processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
if not os.environ.get("CI"):
    # Most shaders run once, on little data, so lavapipe's optimiser costs more than it saves.
    os.environ.setdefault("GALLIVM_PERF", "nopt")
