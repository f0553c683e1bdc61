"""The tests, in a folder for each package."""

import os
import sys

# They start Python hundreds of times. Many containers forbid it to keep bytecode, and each start
# would then compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
