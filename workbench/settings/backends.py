"""The options of the built-in backends."""

from workbench import keys
from workbench.settings.declarations import Backend, Option

OPTIMIZE_LEVELS = ("none", "size", "performance")
NEWEST_SPIRV = {
    "vulkan1.0": (1, 0),
    "vulkan1.1": (1, 3),
    "vulkan1.2": (1, 5),
    "vulkan1.3": (1, 6),
    "vulkan1.4": (1, 6),
}
TARGET_ENVS = tuple(NEWEST_SPIRV)
BY_GLSLANG = "hlsl-glslang"
"""The language of HLSL that glslang is to compile, in place of Slang."""
LANGUAGES = ("glsl", "hlsl", BY_GLSLANG, "slang", "spvasm")
MODES = ("warm", "cold", "batched")

# fmt: off
_COMPILER = [
    Option(keys.OPTIMIZE, str, "performance", "Optimisation level, where a call gives none.",
           choices=OPTIMIZE_LEVELS),
    Option(keys.TARGET_ENV, str, "vulkan1.2", "Target environment, where a call gives none.",
           choices=TARGET_ENVS),
    Option(keys.FRONTEND, str, "auto", "libshaderc, glslc, or the first of them that works.",
           choices=("auto", "shaderc", "glslc")),
    Option(keys.CACHE, bool, True, "Keep compiled shaders on disk."),
    Option(keys.WORKERS, int, 0, "Most compile processes at once; 0 is one per core.",
           minimum=0, maximum=256),
    Option(keys.MAX_SOURCE_BYTES, int, 16 << 20, "Largest source, with its includes.", minimum=1),
    Option(keys.MAX_INCLUDE_DEPTH, int, 32, "Deepest nesting of includes.",
           minimum=1, maximum=500),
    Option(keys.MAX_MEMORY_MB, int, 4096, "Address space of a compile process, in MiB.",
           minimum=128),
    Option(keys.TIMEOUT_S, float, 60.0, "Longest compilation, by shaderc or by a driver.",
           minimum=0.001, maximum=1e6),
]

_VULKAN = [
    Option(keys.DEVICE, str, "",
           "Index, part of the name, or address of the device; empty is the best.", when="load"),
    Option(keys.VALIDATION, bool, False, "Raise what the Khronos validation layer reports.",
           when="load"),
    Option(keys.ROBUST_ACCESS, bool, False,
           "Open the device with robustBufferAccess and robustImageAccess.", when="load"),
    Option(keys.ISOLATION, str, "process", "Run the driver in a child process, or in this one.",
           when="load", choices=("process", "none")),
    Option(keys.STAGING, str, "auto", "Stage transfers only where memory is not shared, or always.",
           when="load", choices=("auto", "always")),
    Option(keys.TARGET_DRIVERS, str, "auto",
           "Targets use the Mesa that set-up fetched first, or only the system's.",
           choices=("auto", "system")),
    Option(keys.TIMEOUT_S, float, 30.0, "Longest dispatch, where a call gives no timeout_s.",
           minimum=0.001, maximum=1e6),
    Option(keys.LINK_TIMEOUT_S, float, 10.0, "Longest silence of a device on another machine.",
           when="load", minimum=1, maximum=3600),
    Option(keys.REST_S, float, 30.0, "Longest rest of such a device when it is hot or slowed.",
           minimum=0, maximum=3600),
]

_PROFILER = [
    Option(keys.MODE, str, "warm", "Caches warm, caches flushed, or many dispatches per sample.",
           choices=MODES),
    Option(keys.BATCH, int, 0, "Dispatches per sample in batched mode; 0 picks a number.",
           minimum=0, maximum=10_000),
    Option(keys.FLUSH_MB, int, 256, "MiB written to flush the caches in cold mode.",
           minimum=1, maximum=2047),
    Option(keys.WAKE_S, float, 0.6, "Longest wait for an idle GPU to raise its clock.",
           minimum=0, maximum=3600),
    Option(keys.WARMUP_S, float, 0.025, "Time spent running before the first sample.",
           minimum=0, maximum=3600),
    Option(keys.MIN_SAMPLES, int, 30, "Samples needed before the noise target can stop a run.",
           minimum=1, maximum=100_000),
    Option(keys.MAX_SAMPLES, int, 2000, "Most samples of one measurement.",
           minimum=1, maximum=100_000),
    Option(keys.MAX_TIME_S, float, 0.5, "Time limit for sampling one shader.",
           minimum=0, maximum=3600),
    Option(keys.NOISE_TARGET, float, 0.005, "Stop once the median is known to this fraction.",
           minimum=0, maximum=1),
    Option(keys.TIE_MARGIN, float, 0.01, "Differences below this fraction are a tie.",
           minimum=0, maximum=1),
    Option(keys.POISON, bool, True,
           "Poison outputs before a check, to find what is never written."),
]

_INSTRUMENT = [
    Option(keys.SANITIZE, str, "finalists", "Which candidates a sweep sanitizes, unless it says.",
           choices=("none", "finalists", "all")),
    Option(keys.MAX_EVENTS, int, 8_000_000,
           "Most accesses and barriers of one dispatch that sanitize or trace examines.",
           minimum=1000, maximum=1 << 40),
    Option(keys.MAX_PRINTED, int, 1000, "Most calls of debugPrintfEXT that one run keeps.",
           minimum=1, maximum=1_000_000),
]

_STORE = [
    Option(keys.MAX_TABLE_MB, int, 64, "Most MiB of a table read from a small capture.",
           minimum=1),
    Option(keys.MAX_DATA_MB, int, 2048, "Most MiB of a dispatch read from a small capture.",
           minimum=1),
]
# fmt: on


def built_in() -> list[Backend]:
    """The built-in backends, with every option at its default."""
    return [
        Backend(keys.COMPILER, _COMPILER),
        Backend(keys.VULKAN, _VULKAN),
        Backend(keys.PROFILER, _PROFILER),
        Backend(keys.INSTRUMENT, _INSTRUMENT),
        Backend(keys.STORE, _STORE),
    ]
