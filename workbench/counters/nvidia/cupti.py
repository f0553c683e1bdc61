"""The documented functions of CUPTI that PM sampling needs. Only a worker may load this library."""

from functools import cache
from pathlib import Path
from typing import Any

from cffi import FFI

from workbench.errors import OutOfMemoryError, UnsupportedError, WorkbenchError
from workbench.system.libraries import library_file, preload

# Each function takes one struct, which starts with its own size and a null pointer. These are the
# members that follow, from cupti_profiler_host.h, cupti_pmsampling.h and cupti_target.h.
_MEMBERS = {
    "ProfilerInitialize": "",
    "DeviceGetChipName": "size_t device; char *chip;",
    "ProfilerHostInitialize": "int kind; char *chip; void *available; void *host;",
    "ProfilerHostDeinitialize": "void *host;",
    "ProfilerHostGetBaseMetrics": "void *host; int kind; char **names; size_t count;",
    "ProfilerHostGetMetricProperties": (
        "void *host; char *name; char *description; char *part; char *unit; int kind;"
    ),
    "ProfilerHostConfigAddMetrics": "void *host; char **names; size_t count;",
    "ProfilerHostGetConfigImageSize": "void *host; size_t size;",
    "ProfilerHostGetConfigImage": "void *host; size_t size; void *config;",
    "ProfilerHostGetNumOfPasses": "size_t size; void *config; size_t passes;",
    "ProfilerHostEvaluateToGpuValues": (
        "void *host; void *data; size_t size; size_t index; char **names; size_t count;"
        "double *values;"
    ),
    "PmSamplingGetCounterAvailability": "size_t device; size_t size; void *available;",
    "PmSamplingEnable": "size_t device; void *sampler;",
    "PmSamplingDisable": "void *sampler;",
    "PmSamplingSetConfig": (
        "void *sampler; size_t size; void *config; size_t buffer_bytes; uint64_t interval;"
        "int trigger; int append;"
    ),
    "PmSamplingGetCounterDataSize": (
        "void *sampler; char **names; size_t count; uint32_t most_samples; size_t size;"
    ),
    "PmSamplingCounterDataImageInitialize": "void *sampler; size_t size; void *data;",
    "PmSamplingStart": "void *sampler;",
    "PmSamplingStop": "void *sampler;",
    "PmSamplingDecodeData": "void *sampler; void *data; size_t size; int why; uint8_t overflow;",
    "PmSamplingGetCounterDataInfo": (
        "void *data; size_t size; size_t total; size_t populated; size_t completed;"
    ),
    "PmSamplingCounterDataGetSampleInfo": (
        "void *sampler; void *data; size_t size; size_t index; uint64_t start; uint64_t end;"
    ),
}
_OTHERS = """
int cuptiGetResultString(int status, char **text);
int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);
int cuDeviceGet(int *device, int index);
int cuDeviceGetUuid(char *uuid, int device);
"""
_NO_MEMORY = 8
_NO_PRIVILEGE = (
    "NVIDIA's driver lets only administrators read its counters. Run as root, or in a container "
    "with --cap-add=SYS_ADMIN. To let every user, put `options nvidia "
    "NVreg_RestrictProfilingToAdminUsers=0` in a file of modprobe.d, and reboot."
)
_IN_USE = (
    "Another program holds the GPU's counters, such as Nsight, DCGM or another notebook. End it, "
    "or pause DCGM with `dcgmi profile --pause`."
)
_CAUSES = {
    26: _IN_USE,
    33: "NVIDIA gives no counters on a virtual GPU.",
    35: _NO_PRIVILEGE,
    40: "The host of this virtual GPU does not allow profiling. Its administrator can.",
    41: "NVIDIA gives no counters under confidential computing.",
    42: "NVIDIA gives no counters on a mining card.",
    43: "NVIDIA gives no such counters on a GPU that is split with MIG.",
    44: "NVIDIA gives no counters with SLI.",
    45: "NVIDIA gives no such counters under WSL.",
    46: "This CUPTI does not know the GPU's chip.",
}
"""By CUptiResult, the failures that have a cause outside the workbench."""


@cache
def declarations() -> Any:
    """The `FFI` that knows these functions and structs."""
    ffi = FFI()
    declared = (
        f"typedef struct {{ size_t struct_size; void *reserved; {members} }} {name};"
        f"int cupti{name}({name} *);"
        for name, members in _MEMBERS.items()
    )
    ffi.cdef("".join([*declared, _OTHERS]))
    return ffi


def refusal(status: int, said: str) -> WorkbenchError:
    """The error for a call that failed with this CUptiResult, which CUPTI calls `said`."""
    if status == _NO_MEMORY:
        return OutOfMemoryError(f"NVIDIA's counters ran out of memory: {said}.")
    unknown = f"NVIDIA's counters cannot be read here: {said}. docs/counters.md has their needs."
    return UnsupportedError(_CAUSES.get(status, unknown))


class Cupti:
    """The loaded library. `path` is that of its file."""

    def __init__(self, path: str) -> None:
        self.ffi = declarations()
        for name in ("nvperf_host", "nvperf_target"):  # It opens these by their bare names.
            preload(Path(path).with_name(library_file(name)))
        try:
            self._library = self.ffi.dlopen(path)
        except OSError as fault:
            raise UnsupportedError(f"NVIDIA's CUPTI cannot be loaded: {fault}") from None

    def call(self, function: str, /, **members: Any) -> Any:
        """Call `cupti<function>`, and give its struct. The caller keeps what that points to."""
        struct = self.ffi.new(f"{function} *", members)
        _, last = self.ffi.typeof(function).fields[-1]
        struct.struct_size = last.offset + self.ffi.sizeof(last.type)  # Without padding.
        if status := getattr(self._library, f"cupti{function}")(struct):
            text = self.ffi.new("char **")
            self._library.cuptiGetResultString(status, text)
            raise refusal(status, f"cupti{function} gave {self.text(text[0]) or status}")
        return struct

    def text(self, characters: Any) -> str:
        return str(self.ffi.string(characters).decode()) if characters else ""


def cuda_index(uuid: bytes) -> int:
    """CUDA's number for the GPU that has this UUID in Vulkan. The two APIs order GPUs apart."""
    ffi = declarations()
    try:
        cuda = ffi.dlopen(library_file("cuda", 1))
    except OSError:
        raise UnsupportedError(
            "NVIDIA's counters need its driver's CUDA library, which is not installed. In a "
            "container, add `compute` to NVIDIA_DRIVER_CAPABILITIES."
        ) from None
    count, device, found = ffi.new("int *"), ffi.new("int *"), ffi.new("char[16]")
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(count)
    for index in range(count[0]):
        failed = cuda.cuDeviceGet(device, index) or cuda.cuDeviceGetUuid(found, device[0])
        if not failed and ffi.buffer(found)[:] == uuid:
            return index
    error = f" (CUDA's error {status})" if status else ""
    raise UnsupportedError(
        f"NVIDIA's counters are read through CUDA, which does not see this GPU{error}. "
        "CUDA_VISIBLE_DEVICES may be hiding it."
    )
