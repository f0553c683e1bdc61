"""The IPython shell that runs this code, found without importing IPython."""

import sys
from typing import Any


def running_shell() -> Any:
    """The shell, or None in a plain Python program."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_kernel() -> bool:
    """Whether this code runs in a notebook's kernel."""
    return hasattr(running_shell(), "kernel")
