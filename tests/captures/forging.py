"""Capture files with chosen contents, made by rewriting recorded ones."""

import json
import zipfile

import numpy as np

import workbench as wb
from tests.support import ROOT
from workbench.captures.file.reader import COLUMNS

FIXTURE = ROOT / "tests/data/capture-1.wbc"


def rewritten(path, header=None, entries=None, source=FIXTURE, **columns):
    """A copy of the fixture with other keys in its header, other entries, or other columns."""
    entries = dict(entries or {})
    entries |= {f"columns/{k}": np.asarray(v, COLUMNS[k]).tobytes() for k, v in columns.items()}
    with (
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        entries["capture.json"] = json.dumps(json.loads(old.read("capture.json")) | (header or {}))
        for name in old.namelist():
            new.writestr(name, entries.get(name) or old.read(name))
    return path


def timed(path, pipelines, times_us, driver_version=1, is_cpu=False, **header):
    """A capture of the fixture's shaders on a GPU, in which they took these times."""
    count = len(pipelines)
    columns = dict.fromkeys(COLUMNS, np.zeros(count)) | {"index": np.arange(count)}
    columns |= {"pipeline": pipelines, "time_us": times_us, "start_us": np.cumsum(times_us)}
    device = dict.fromkeys(("number", "process", "vendor_id", "device_id"), 0)
    device |= {"name": "GPU", "is_cpu": is_cpu, "driver_version": driver_version}
    queues = [{"device": device, "number": 0}]
    return wb.Capture(
        rewritten(path, {"queues": queues, "kept": [], "refusals": {}} | header, **columns)
    )


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(path, entries, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return path
