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
    "measure.roofs": "Ceilings",
    "api.comparing": "compare",
    "measure.comparison": "Comparison",
    "runnables.compiling": "compile load",
    "captures.capturing": "capture",
    "captures.capture": "Capture",
    "captures.dispatch": "Dispatch",
    "captures.changes": "CaptureDiff",
    "api.diffing": "diff",
    "inspection.differences": "Diff",
    "api.explaining": "explain",
    "inspection.explanation": "Findings",
    "results.history": "History",
    "inspection.inspection": "Inspection",
    "measure.measurement": "Measurement",
    "tracer.regions": "Regions",
    "sanitizer.soundness": "Soundness",
    "tracer.trace": "Trace",
    "registries.operators": "Operator",
    "registries.libraries": "Library",
    "registries.registry": "Registry operator registry",
    "workload.residents": "Buffer Texture buffer",
    "workload.outputs": "Outputs",
    "runnables.sequence": "Sequence",
    "runnables.shader": "Shader",
    "inspection.survey": "Survey",
    "api.inspecting": "inspect",
    "tuning.sweep_result": "Candidate Sweep",
    "api.sweeping": "sweep",
    "workload.steps": "Step",
    "compiler.passes": "Pass default_passes source_pass spirv_pass",
    "data.configs": "UNDEFINED",
    "settings.declarations": "Backend Option OptionContext",
    "errors": """
        ArgumentError CompileError CrashError DataLostError DeviceLostError OptionError
        OptionRangeError OptionTypeError OutOfMemoryError PassOrderError RegistryError SetupError
        SpirvError StoreError TemplateError TimedOutError UnknownBackendError UnknownOptionError
        UnreachableError UnsupportedError ValidationError WorkbenchError WrongAnswerError
    """,
    "device.jobs": "Sampler",
    "settings.options": """
        get_option load_options option_context register_backend set_option set_options
    """,
    "inspection.targets": "load_targets",
    "explorer.differences": "AttemptDiff",
    "views.annotated": "Annotated annotate",
    "views.line_plot": "plot_live_registers",
    "explorer.browsers.library": "Browser browse",
    "explorer.browsers.capture": "CaptureView",
    "views.markup": "highlight",
    "explorer.widgets.explorer": "Explorer",
    "explorer.opening": "explore",
    "views.plots": """
        plot_comparison plot_mismatches plot_output plot_roofline plot_samples plot_timeline
    """,
    "views.sweep_plots": "plot_heatmap plot_registers",
    "views.reports": "report",
    "explorer.browsers.sweep": "SweepView explore_sweep",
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
