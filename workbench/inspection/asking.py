"""Opening a target or a device, and getting all that its driver says of programs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from workbench.device.device import Device
from workbench.device.devices import DeviceChoice, HeldDevice, choose
from workbench.device.jobs import DeviceInfo, Inspected, Program, Target
from workbench.device.targets import target_device
from workbench.errors import UnsupportedError, WorkbenchError
from workbench.inspection.probing import working_targets
from workbench.inspection.records import Report
from workbench.inspection.targets import advice_for, find_target
from workbench.inspection.vendors import vendor_of
from workbench.inspection.vendors.vendor import Supplement
from workbench.settings.options import Settings
from workbench.system.host import cores
from workbench.system.threads import attempt_all

DEFAULT_TARGET = "amd-navi21"
_ONLY_TARGETS = "This driver prints some figures or code only for a target. See wb.targets()."


@contextmanager
def opened(
    choice: DeviceChoice, settings: Settings, with_code: bool = False
) -> Iterator[tuple[Device, Target | None]]:
    if target := find_target(choice):
        with target_device(target, settings) as device:
            supplement = _supplement(device.info, with_code)
            if supplement is None or not supplement.variables:
                yield device, target
                return
        with target_device(target.given(**supplement.variables), settings) as device:
            yield device, target
        return
    info = choose(choice, settings)
    if not info.inspects:
        names = ", ".join(row["name"] for row in working_targets())
        instead = f"These targets have it: {names}. Pass one, as in .inspect('{DEFAULT_TARGET}')."
        raise UnsupportedError(
            f"{info.title} lacks VK_KHR_pipeline_executable_properties, so it has no compiler "
            f"statistics. {instead if names else 'For targets: ' + advice_for('amd')}"
        )
    with HeldDevice(choice, settings) as device:
        yield device, None


def _supplement(device: DeviceInfo, with_code: bool) -> Supplement | None:
    vendor = vendor_of(device)
    supplement = vendor.supplement if vendor else None
    return supplement if supplement and (with_code or supplement.has_figures) else None


def reports(
    device: Device, programs: Sequence[Program], with_code: bool, each_s: float
) -> list[Report | WorkbenchError]:
    """What the driver says of each program, by its executable properties or otherwise."""
    vendor = vendor_of(device.info)
    supplement = _supplement(device.info, with_code)
    missing: tuple[str, ...] = ()
    environment = dict(device.request.driver.environment)
    if supplement and not supplement.variables.items() <= environment.items():
        supplement, missing = None, (_ONLY_TARGETS,)
    if supplement and supplement.variables:
        heard = [device.inspect_aloud(each, each_s) for each in programs]
    else:
        heard = [
            (each, "") for each in device.inspect(programs, with_code or bool(supplement), each_s)
        ]

    def report(answer: tuple[Inspected, str]) -> Report:
        executables, printed = answer
        if isinstance(executables, WorkbenchError):
            raise executables
        notes = missing
        if supplement and executables:
            try:
                executables = (supplement.read(executables[0], printed), *executables[1:])
            except UnsupportedError as fault:
                notes = (str(fault),)
        if not with_code:
            executables = tuple(each._replace(representations=()) for each in executables)
        return Report(executables, vendor.family if vendor else None, {}, notes)

    return list(attempt_all(report, heard, cores()))
