"""The tables of devices, targets and options."""

from workbench.device.devices import found_devices
from workbench.device.jobs import DeviceInfo
from workbench.device.remote_listing import devices_at
from workbench.inspection.probing import working_targets
from workbench.results.result import DataFrame, exact_column, make_frame
from workbench.settings.options import backends, current

_DEVICES = (
    "name",
    "kind",
    "vendor",
    "driver",
    "vulkan",
    "memory_gb",
    "subgroup_size",
    "statistics",
)


def devices(at: str | None = None) -> DataFrame:
    """The devices that run shaders, best first. `statistics` says whether one can be inspected.

    With `at`, those of another machine, or for "adb://" of every phone that adb sees. Each then has
    the `address` to pass as `device`, and one that cannot be used has a `problem`.
    """
    if at is None:
        return make_frame((_row_of(each.info) for each in found_devices()), _DEVICES)
    rows = (
        {"address": each.address, "problem": each.problem} | _row_of(each.info)
        for each in devices_at(at, current())
    )
    frame = make_frame(rows, ("address", *_DEVICES, "problem"))
    return frame.astype({"subgroup_size": "Int64", "statistics": "boolean"})


def _row_of(info: DeviceInfo | None) -> dict[str, object]:
    if info is None:
        return {}
    return {
        "name": info.name,
        "kind": info.kind,
        "vendor": info.vendor,
        "driver": info.driver_label,
        "vulkan": ".".join(map(str, info.api_version)),
        "memory_gb": round(info.memory_bytes / 1e9, 1),
        "subgroup_size": info.subgroup_size,
        "statistics": info.inspects,
    }


def targets() -> DataFrame:
    """The targets that only compile, as the installed drivers really accept them."""
    return make_frame(working_targets(), ("name", "vendor", "gpus", "compiler"))


def options() -> DataFrame:
    """Every option, with its value in force."""
    values = current()
    rows = [
        {
            "backend": name,
            "key": option.key,
            "type": option.type.__name__,
            "value": values[f"{name}.{option.key}"],
            "default": option.default,
            "when": option.when,
            "description": option.description,
        }
        for name, backend in backends().items()
        for option in backend.options.values()
    ]
    frame = make_frame(rows)
    for column in ("value", "default"):
        exact_column(frame, column, [row[column] for row in rows])
    return frame
