"""Shader Workbench: compile, run, time and inspect Vulkan compute shaders.

The names in `__all__` are the public interface. Each is imported on first use, so that importing
this package loads neither Vulkan nor Jupyter nor matplotlib, and workers start without NumPy.
"""

import importlib
import sys
from typing import Any

from workbench import keys as keys

__version__ = "0.1.0"

_PUBLIC = {
    "api.catalogue": "devices options targets",
    "api.ceilings": "ceilings roofline",
    "measuring.roofs": "Ceilings",
    "api.comparing": "compare",
    "measuring.comparison": "Comparison",
    "api.compiling": "compile load",
    "api.capturing": "capture",
    "api.captures": "Capture",
    "api.dispatches": "Dispatch",
    "capturing.changes": "CaptureDiff",
    "api.diffing": "diff",
    "inspection.differences": "Diff",
    "api.explaining": "Findings explain",
    "api.history": "History",
    "inspection.inspection": "Inspection",
    "measuring.measurement": "Measurement",
    "observing.regions": "Regions",
    "observing.soundness": "Soundness",
    "observing.trace": "Trace",
    "api.operators": "Operator",
    "api.libraries": "Library",
    "api.registry": "Registry operator registry",
    "execution.residents": "Buffer Texture buffer",
    "execution.outputs": "Outputs",
    "api.sequence": "Sequence",
    "api.shader": "Shader",
    "inspection.survey": "Survey",
    "api.inspecting": "inspect",
    "tuning.sweep_result": "Candidate Sweep",
    "api.sweeping": "sweep",
    "execution.steps": "Step",
    "compiler.passes": "Pass default_passes source_pass spirv_pass",
    "model.configs": "UNDEFINED",
    "model.declarations": "Backend Option OptionContext",
    "model.errors": """
        ArgumentError CompileError CrashError DataLostError DeviceLostError OptionError
        OptionRangeError OptionTypeError OutOfMemoryError PassOrderError RegistryError SetupError
        SpirvError StoreError TemplateError TimedOutError UnknownBackendError UnknownOptionError
        UnreachableError UnsupportedError ValidationError WorkbenchError WrongAnswerError
    """,
    "model.jobs": "Sampler",
    "model.options": """
        get_option load_options option_context register_backend set_option set_options
    """,
    "analysis.targets": "load_targets",
    "exploring.differences": "AttemptDiff",
    "views.annotated": "Annotated annotate",
    "views.line_plot": "plot_live_registers",
    "views.browser": "Browser browse",
    "views.capture_view": "CaptureView",
    "views.markup": "highlight",
    "views.explorer": "Explorer",
    "views.exploring": "explore",
    "views.plots": """
        plot_comparison plot_mismatches plot_output plot_roofline plot_samples plot_timeline
    """,
    "views.sweep_plots": "plot_heatmap plot_registers",
    "views.reports": "report",
    "views.sweep_view": "SweepView explore_sweep",
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names.split()}

__all__ = ["executorch", "keys", *_MODULES]


def __getattr__(name: str) -> Any:
    if name == "executorch":
        return importlib.import_module("workbench.executorch")
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"workbench.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)


def load_ipython_extension(shell: Any) -> None:
    """Add the `%%shader` magic. Importing the package in a notebook does so too."""
    from workbench.magics import register

    register(shell)


if (_shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()) is not None:
    load_ipython_extension(_shell)
