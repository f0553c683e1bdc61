"""Running steps once. A repeated call on resident data replays its recorded commands."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.execution.plans import Prepared
from workbench.execution.residents import Buffer, Resident, Texture
from workbench.execution.workspace import Step, Workspace
from workbench.model import options
from workbench.model.errors import ArgumentError
from workbench.model.options import Settings
from workbench.model.results import Outputs
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, device_session
from workbench.workers.session import Session

_REPLAYS = 64


class Replay(NamedTuple):
    """It must not hold the user's buffers, or they could never be freed."""

    job: Prepared
    temporaries: list[Any]
    outputs: tuple[Any, ...]


def dispatch_timeout(timeout_s: float | None, settings: Settings) -> float:
    if timeout_s is None:
        return float(settings["vulkan.timeout_s"])
    if not isinstance(timeout_s, int | float) or not timeout_s > 0:
        raise ArgumentError(f"timeout_s must be a positive number of seconds, not {timeout_s!r}.")
    return min(timeout_s, 1e6)


def signature(args: Mapping[Any, Any]) -> list[Hashable] | None:
    """What tells these arguments from any others; None if one is not resident or a number."""
    parts: list[Any] = []
    for key, value in args.items():
        kind = type(value)
        if kind is Buffer or (kind is Texture and value._waiting is None):
            parts += (key, value._memory.token, kind is Texture and value.sampler)
        elif kind is int or kind is float or kind is bool or isinstance(value, np.number):
            parts += (key, kind, value or repr(value))  # 0.0 == -0.0
        elif kind is tuple and all(type(each) in (int, float) for each in value):
            parts += (key, kind, repr(value))
        else:
            return None
    return parts


def run_one(
    shader: Any, args: Any, size: Any, groups: Any, push: Any, device: DeviceChoice, timeout_s: Any
) -> Outputs:
    settings = options.current()
    timeout_s = dispatch_timeout(timeout_s, settings)
    with DEVICE_LOCK:
        session = device_session(device, settings)
        try:
            parts = signature(args)
            key = None if parts is None else (shader, size, groups, push, *parts)
            replay = session.replays.get(key)
        except (TypeError, AttributeError):  # Something unhashable, or args is no mapping.
            key = replay = None
        if replay is not None:
            return run_again(replay, args, settings, timeout_s)
        step = Step(shader, args, size=size, groups=groups, push=push)
        outputs, replay = run_steps([step], session, settings, timeout_s)
        if key is not None and replay is not None:
            session.replays[key] = replay
            if len(session.replays) > _REPLAYS:
                session.replays.popitem(last=False)
        return outputs


def run_again(replay: Replay, args: Any, settings: Settings, timeout_s: float) -> Outputs:
    replay.job.run(timeout_s)
    outputs = Outputs()
    outputs.options = settings
    for name in replay.outputs:
        outputs[name] = args[name]
    return outputs


def run_steps(
    steps: Sequence[Step], session: Session, settings: Settings, timeout_s: float
) -> tuple[Outputs, Replay | None]:
    """The outputs and, if they are all resident, what runs the same steps again."""
    plan = Workspace(session).bind(steps, settings["compiler.timeout_s"])
    plan.job.run(timeout_s)
    outputs = plan.outputs(settings)
    uploaded = [use for use in plan.uses if use.held.read is not None]
    if any(use.writes for use in uploaded) or not all(
        isinstance(v, Resident) for v in outputs.values()
    ):
        return outputs, None
    return outputs, Replay(plan.job, [use.held.memory for use in uploaded], tuple(outputs))
