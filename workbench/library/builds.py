"""The variants that a project's build makes of its shaders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from workbench.compiler.commands.flags import order_of
from workbench.compiler.commands.orders import Order
from workbench.compiler.commands.stages import is_compute
from workbench.library.folders import Folder, Listed
from workbench.library.transcripts import Command, commands_in
from workbench.model.errors import RegistryError


class _Artifact(NamedTuple):
    """What was last written to one file. The order has one source, and whole paths."""

    order: Order
    fault: str | None


def scan_build(root: Path, commands: Path) -> Folder:
    """Paths are relative to `root`, unless the file says where a command ran."""
    if not root.is_dir():
        raise RegistryError(f"There is no folder {root}.")
    products: dict[str, _Artifact] = {}
    others = set()
    for command in commands_in(commands):
        order = order_of(command.program, command.arguments)
        if order.program == "spirv-opt":
            products |= _optimised(order, command, root, products)
        elif order.makes_spirv:
            for output, product in _products(order, command, root):
                if is_compute(product.order):
                    products[output] = product
                else:
                    others.add(output)
    if not products:
        raise RegistryError(
            f"{commands} has no glslc, glslangValidator or slangc command that makes SPIR-V of a "
            "compute shader. A build log must show whole commands, as `ninja -v` and `make "
            "VERBOSE=1` do. If a generator calls glslc itself, give it workbench-glslc instead."
        )
    shaders = tuple(
        Listed(name, Path(order.sources[0]), order=order, fault=fault)
        for name, (order, fault) in _named(products).items()
    )
    notes = [f"Left out, as no compute shaders: {len(others):,}."] * bool(others)
    if faults := [each.fault for each in shaders if each.fault]:
        notes.append(f"Refused: {len(faults):,}. {faults[0]}")
    return Folder(shaders, {}, tuple(notes))


def _whole(path: str, command: Command, root: Path) -> str:
    return os.path.normpath(root / command.directory / path)


def _refusal(order: Order, command: Command) -> str | None:
    if not order.refused:
        return None
    said = f"{command.place}: the workbench cannot honour {', '.join(order.refused)}"
    if re.search(r"[$`]", said.removeprefix(command.place)):
        return f"{said}, since it expands no variables. Write their values."
    return f"{said} of {order.program}. Take that out, or load the .spv file that the build made."


def _products(order: Order, command: Command, root: Path) -> Iterator[tuple[str, _Artifact]]:
    is_linked = order.output is not None or order.program == "slangc"
    if is_linked and len(order.sources) > 1:
        # After a flag that is not known, these may be its values.
        files = [each for each in order.sources if PurePath(each).suffix] or order.sources
        order = replace(order, sources=files[:1], refused=order.refused or ["several sources"])
    for written in order.sources:
        source = _whole(written, command, root)
        own = f"{os.path.splitext(source)[0]}.spv"
        output = own if order.output in (None, "-") else _whole(order.output or "", command, root)
        folders = [_whole(each, command, root) for each in order.include_dirs]
        placed, fault = _within(replace(order, sources=[source], include_dirs=folders), root)
        fault = _refusal(order, command) or (fault and f"{command.place}: {fault}")
        yield output, _Artifact(placed, fault)


def _within(order: Order, root: Path) -> tuple[Order, str | None]:
    """The order for the files in `root`, if it was given on another machine or before a move."""
    source = Path(order.sources[0])
    is_here = source.parent.is_dir()
    if is_here and source.resolve().is_relative_to(root):
        return order, None
    tails = (Path(*source.parts[start:]) for start in range(1, len(source.parts)))
    tail = next((each for each in tails if (root / each).is_file()), None)
    if tail is None or (is_here and (root / tail).parent.name != source.parent.name):
        return order, None
    if is_here:
        return order, (
            f"this compiles {source}, and not its namesake {root / tail}. Load the folder that the "
            "commands were recorded in, or record them again."
        )
    old_root = source.parents[len(tail.parts) - 1]
    folders = [
        each if os.path.isdir(each) else os.path.normpath(root / os.path.relpath(each, old_root))
        for each in order.include_dirs
    ]
    return replace(order, sources=[str(root / tail)], include_dirs=folders), None


def _optimised(
    order: Order, command: Command, root: Path, products: dict[str, _Artifact]
) -> dict[str, _Artifact]:
    """What spirv-opt makes of an earlier command's module."""
    inputs = (_whole(each, command, root) for each in order.sources)
    before = next((products[each] for each in inputs if each in products), None)
    if before is None or order.output is None:
        return {}
    passes = [*before.order.passes, *filter(None, order.passes)]
    product = _Artifact(
        replace(before.order, passes=passes), before.fault or _refusal(order, command)
    )
    return {_whole(order.output, command, root): product}


def _named(products: dict[str, _Artifact]) -> dict[str, _Artifact]:
    """After their files. Namesakes that differ go by as much of their paths as tells them apart."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for output in products:
        by_stem[PurePath(output).stem].append(output)
    named = {}
    for stem, outputs in by_stem.items():
        orders = [replace(products[each].order, output=None, aside={}) for each in outputs]
        if all(each == orders[0] for each in orders):
            named[stem] = products[outputs[-1]]
            continue
        paths = [os.path.relpath(each, os.path.commonpath(outputs)) for each in outputs]
        bare = [os.path.splitext(each)[0] for each in paths]
        names = bare if len(set(bare)) == len(bare) else paths
        named |= dict(zip(names, map(products.__getitem__, outputs), strict=True))
    return dict(sorted(named.items()))
