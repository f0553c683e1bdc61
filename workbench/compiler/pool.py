"""The pool of compile workers, which grows with the number of threads that compile."""

import re
import threading
from typing import Any

from workbench.compiler.requests import LoadedCompilers, RejectedError, Reply, Request
from workbench.errors import CompileError, CrashError, OutOfMemoryError, SpirvError
from workbench.settings.options import Settings, current
from workbench.system.cancelling import cancellation, heed_cancellation
from workbench.system.host import after_fork, cores
from workbench.system.libraries import ONE_HEAP
from workbench.system.worker import START_TIMEOUT_S, Worker
from workbench.toolchain.search import compiler_parts

_MAIN = "workbench.compiler.service"
_SPIN_S = 0.005
_OUT_OF_MEMORY = re.compile("bad_alloc|cannot allocate memory")
"""The last words of C++, or of the loader if even throwing needs more than is left."""


def pool_size(settings: Settings) -> int:
    return int(settings["compiler.workers"] or cores())


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[tuple[Any, Worker]] = []
        self._busy = 0

    def call(self, method: str, arguments: tuple[Any, ...], settings: Settings) -> Any:
        heed_cancellation()
        memory_mb = settings["compiler.max_memory_mb"]
        setup = (compiler_parts(), settings["compiler.frontend"], memory_mb)
        with self._changed:
            self._changed.wait_for(lambda: self._busy < pool_size(settings))
            self._busy += 1
            made_for, worker = self._idle.pop() if self._idle else (None, None)
        try:
            if worker is None or made_for != setup or worker.process.poll() is not None:
                made_for = None
                worker = Worker("The compiler", _MAIN, ONE_HEAP)
                worker.call("open_compiler", setup, START_TIMEOUT_S)
                made_for = setup
            # Someone is waiting on a lone compilation; a batch needs the cores for itself.
            worker.channel.spin_s = _SPIN_S if self._busy == 1 and cores() > 2 else 0.0
            return worker.call(method, arguments, settings["compiler.timeout_s"], cancellation())
        except (CrashError, OutOfMemoryError) as fault:
            if worker is not None:
                worker.stop()
            if isinstance(fault, OutOfMemoryError) or _OUT_OF_MEMORY.search(str(fault)):
                raise CompileError(
                    f"The compiler needed more than {memory_mb} MiB of memory and was stopped. "
                    "Unroll less, or raise the option compiler.max_memory_mb."
                ) from None
            raise CrashError(
                f"{fault} Very long expressions and deep nesting can cause that, and so can a "
                "fault in the compiler."
            ) from None
        finally:
            with self._changed:
                self._busy -= 1
                if worker is not None and worker.alive:
                    self._idle.append((made_for, worker))
                self._changed.notify_all()


_pool = _Pool()
after_fork(_pool.reset)


def build(settings: Settings, request: Request, cache_path: str | None) -> Reply:
    reply: Reply = _pool.call("build", (request, cache_path), settings)
    return reply


def disassemble(module: bytes) -> str:
    try:
        return str(_pool.call("disassemble", (module,), current()))
    except RejectedError as fault:
        raise SpirvError(f"Cannot disassemble the module: {fault.message}") from None


def assemble(text: str, target_env: str) -> bytes:
    """The module for SPIR-V assembly. Raises `RejectedError` with the assembler's words."""
    return bytes(_pool.call("assemble", (text, target_env), current()))


def describe() -> LoadedCompilers:
    """What a worker finds when it may take any front end."""
    loaded: LoadedCompilers = _pool.call("describe", (), {**current(), "compiler.frontend": "auto"})
    return loaded
