"""Digests of all that decides a verdict or a timing, which are the same in any process."""

import hashlib
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

from workbench.data.foreign_tensors import Tensors, is_tensor
from workbench.data.values import as_array, raw_bytes
from workbench.measure.function_digests import FunctionContent
from workbench.results.records import digest
from workbench.shader.kernel import Kernel
from workbench.shader.templated import sampler_formats
from workbench.workload import sharing
from workbench.workload.bound_steps import follows_addresses
from workbench.workload.excerpts import memory_of
from workbench.workload.problems import Problem
from workbench.workload.residents import Address, Resident, Texture
from workbench.workload.steps import Step, groups_of
from workbench.workload.storage import BYTES, exposed_storages
from workbench.workload.tensors import LaidOutTensor, RuntimeTensor
from workbench.workload.workload import Workload


def of_kernel(kernel: Kernel) -> str:
    """A kernel's digest, with its unoptimised module, whose names place each argument.

    The language counts too, which says which way round matrices are.
    """
    spirv, *rest = kernel.identity
    assert isinstance(spirv, bytes)
    return digest(
        [_sha256(spirv), _sha256(kernel.build.compiled), repr(rest), kernel.recipe.language]
    )


class Fingerprints:
    """Digests of data and workloads. Each array is read once, so must not change meanwhile."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, object]] = {}
        self._tensors = Tensors()

    def of_data(self, value: Any) -> str:
        return digest(self._content(value))

    def of_inputs(self, problem: Problem) -> str:
        """The digest of the arguments and of what is expected, whatever is launched on them."""
        return self.of_data([problem.args, problem.expect, repr(problem.tolerance)])

    def of_workload(self, workload: Workload) -> str:
        problem, reference = workload.problem, None
        if problem.expect is None and problem.stand_in is not None:
            reference = self._dispatches(Workload("", *problem.stand_in, problem))
        inputs = self.of_inputs(problem)
        return digest([self._dispatches(workload), workload.work(), inputs, reference])

    @cached_property
    def _reachable(self) -> list[tuple[int, str]]:
        """The address and digest of each exposed buffer, which any number may point to."""
        return sorted(
            (each.resource.address, _sha256(raw_bytes(each.content()).data))
            for each in exposed_storages()
            if each.resource
        )

    def _dispatches(self, workload: Workload) -> list[object]:
        shared: dict[Hashable, int] = {}

        def sharing_of(value: Any) -> int | None:
            key = sharing.identity(self._tensors.replaced(value))
            return None if key is None else shared.setdefault(key, len(shared))

        return [
            [
                of_kernel(step.shader),
                [*groups_of(step), *getattr(step.groups, "base", ())],
                self._content([step.args, step.push]),
                [sharing_of(each) for each in step.args.values()],
                sharing_of(step.groups) if isinstance(step.groups, Resident) else None,
                follows_addresses(step.shader) and self._reachable,
                _has_tensors(step) and sampler_formats(step.shader),
            ]
            for step in workload.steps()
        ]

    def _content(self, value: Any) -> object:
        value = value.buffer if isinstance(value, Address) else value
        if (memory := memory_of(value)) is not None:
            if id(memory) not in self._known:
                regions = [_sha256(each.data.data) for each in memory.regions]
                self._known[id(memory)] = memory, [regions, repr(memory.reached)]
            return [self._known[id(memory)][1], repr(getattr(value, "cut", value))]
        if isinstance(value, RuntimeTensor | LaidOutTensor):
            layout = value.made_in if isinstance(value, RuntimeTensor) else value.layout
            return [repr(layout), self._content(value.array)]
        if callable(value):
            if id(value) not in self._known:
                self._known[id(value)] = value, FunctionContent(_of_array).of(value)
            return self._known[id(value)][1]
        if isinstance(value, Mapping):
            return {repr(key): self._content(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._content(each) for each in value]
        if (
            isinstance(value, BYTES)
            or is_tensor(value)
            or (hasattr(value, "__array__") and getattr(value, "shape", 1) != ())
        ):
            if id(value) not in self._known:
                self._known[id(value)] = value, _of_array(value)  # Kept, so that its id is too.
            return self._known[id(value)][1]
        return _of_array(value) if hasattr(value, "__array__") else repr(value)


def _has_tensors(step: Step) -> bool:
    return any(isinstance(each, LaidOutTensor) for each in step.args.values())


def _of_array(value: Any) -> list[object]:
    if isinstance(value, BYTES):
        return ["bytes", _sha256(bytes(value))]
    array = as_array(value, "An argument")
    found: list[object] = [str(array.dtype), array.shape, _sha256(raw_bytes(array).data)]
    if isinstance(value, Resident):
        storage = value.storage
        found += [storage.untyped, storage.format]
        if isinstance(value, Texture):
            found += [repr(value.sampler), getattr(storage.kind, "format", None)]
            mipmaps = storage.mipmaps
            found += [mipmaps] if mipmaps is True else [_of_array(each) for each in mipmaps or ()]
    return found


def _sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
