"""Captures that inflate, and captures whose records do not fit their data."""

import json
import random
import re
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

import workbench as wb
from tests.captures.forging import entries_of, timed, written
from tests.support import ROOT, python, slow
from workbench.captures.file.reader import COLUMNS, blob_name

OLD, NEW = (ROOT / f"tests/data/capture-{version}.wbc" for version in (1, 2))
MIB = 1 << 20


def with_bombs(path, names, mib, declared=None, unit=b"\0"):
    """A copy of the fixture in which these entries inflate to `mib` MiB of `unit`."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(unit * (MIB // len(unit))) + packer.flush(zlib.Z_FULL_FLUSH)
    stream = block * mib + packer.flush()
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (entries_of(NEW) | dict.fromkeys(names, stream)).items():
            archive.writestr(name, data)
        for info in map(archive.getinfo, names):
            info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, declared or mib * MIB
    return path


def read_whole(path):
    """All that decides a replay, by the dispatch's index."""
    capture = wb.Capture(path)
    assert repr(capture) and isinstance(capture.stdout + capture.stderr, str)
    assert len(capture.frame) == capture.labels["dispatches"].sum()
    for name in capture.shaders["shader"]:
        assert repr(capture[name])
    return {e.index: (e.push, e.groups, e.has_data and (e.args, e.expect)) for e in capture}


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refusal_of(path):
    with pytest.raises(wb.StoreError) as refused:
        read_whole(path)
    return str(refused.value)


ENTRIES = entries_of(NEW)
MODULE = "blobs/" + json.loads(ENTRIES["capture.json"])["pipelines"][0]["code"]["spirv"]
INPUT = "blobs/" + json.loads(ENTRIES["dispatches/0.json"])["regions"][0]["before"]
TABLES = ("capture.json", "pushes.json", "warnings.json", "dispatches/0.json")


@pytest.mark.quick
@pytest.mark.parametrize("declared", [None, 1024])
@pytest.mark.parametrize(
    ("names", "said"),
    [
        *(([name], f"{name} would take at least 4,096 MiB") for name in (*TABLES, MODULE)),
        ([INPUT], "store.max_data_mb"),
        (["stdout"], "stdout is over the limit of 65 MiB"),
        (["columns/time_us"], "columns/time_us has 4,294,967,296 bytes for 14 dispatches"),
        (["columns/index", "columns/time_us"], "columns/index has 536,870,912 dispatches"),
    ],
)
def test_an_entry_that_inflates_is_refused_before_it_does(tmp_path, names, said, declared):
    path = with_bombs(tmp_path / "a.wbc", names, 4096, declared)
    assert (names[0] if declared else said) in refusal_of(path)
    assert peak_bytes(lambda: refusal_of(path)) < 16 * MIB


@pytest.mark.quick
def test_a_blob_within_the_limit_is_not_inflated_unless_its_record_needs_it(tmp_path):
    path = with_bombs(tmp_path / "a.wbc", [INPUT], 1000)
    assert "region 0 has 1,048,576,000 bytes, but is used up to 1,024" in refusal_of(path)


@pytest.mark.quick
def test_json_counts_as_large_as_it_will_be(tmp_path):
    path = with_bombs(tmp_path / "a.wbc", ["warnings.json"], 60, unit=b'"abcde",')
    assert "warnings.json, once decoded, would take" in refusal_of(path)
    assert peak_bytes(lambda: refusal_of(path)) < 16 * MIB


@pytest.mark.quick
def test_other_methods_short_entries_and_endless_lists_are_refused(tmp_path):
    path = tmp_path / "a.wbc"
    assert "other than deflate" in refusal_of(written(path, ENTRIES, zipfile.ZIP_BZIP2))
    data = bytearray(written(path, ENTRIES).read_bytes())
    listed = data.rindex(b"PK\1\2", 0, data.rindex(b"stdout"))
    struct.pack_into("<I", data, listed + 24, MIB)
    path.write_bytes(data)
    assert "stdout is shorter than it says" in refusal_of(path)
    directory = data[listed : listed + 46 + len("stdout")] * 100_000
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(directory), 0, 0)
    path.write_bytes(directory + end)
    assert "list of entries takes 5,200,000 bytes, over the limit" in refusal_of(path)


def with_zeros(nbytes):
    """The entries that make the first input of dispatch 0 so many zeros."""
    data = bytes(nbytes)
    kept = json.loads(ENTRIES["dispatches/0.json"])
    kept["regions"][0] |= dict.fromkeys(("before", "after"), blob_name(data))
    kept["bindings"][0]["nbytes"] = nbytes
    return {"dispatches/0.json": json.dumps(kept), f"blobs/{blob_name(data)}": data}


@pytest.mark.quick
def test_a_real_file_past_a_limit_opens_with_the_option_that_the_error_names(tmp_path):
    entries = ENTRIES | with_zeros(4 * MIB) | {"warnings.json": json.dumps(["x" * 2 * MIB])}
    path = written(tmp_path / "a.wbc", entries)
    for option in ("store.max_data_mb", "store.max_table_mb"):
        with wb.option_context({option: 1}):
            assert f"raise the option {option}" in refusal_of(path)
    assert wb.Capture(path)[0].args[0, 0].nbytes == 4 * MIB


def test_a_lack_of_memory_is_a_clear_error(tmp_path):
    path = written(tmp_path / "a.wbc", ENTRIES | with_zeros(64 * MIB))
    code = f"""
        import resource, workbench as wb
        capture = wb.Capture({str(path)!r})
        capture[2].args
        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (32 << 20), -1))
        try: capture[0].args
        except wb.StoreError as fault: print(fault)
    """
    assert "needs more memory than this process can get" in python(code)


def fields_in(record, place=()):
    """The place of each value in some JSON, and of each list and object."""
    keys = record if isinstance(record, dict) else range(len(record))
    for key in keys:
        yield (*place, key)
        if isinstance(record[key], dict | list):
            yield from fields_in(record[key], (*place, key))


def forged(entries, name, place, change):
    holder = record = json.loads(entries[name])
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = change(holder[place[-1]]) if callable(change) else change
    return entries | {name: json.dumps(record)}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("index", "place", "value", "said"),
    [
        (0, ("bindings", 0, "offset"), 4, "used up to 1,028"),
        (0, ("bindings", 0, "offset"), -4, "below its least"),
        (0, ("bindings", 0, "nbytes"), 512, "used up to 512"),
        (0, ("bindings", 1, "region"), -1, "no region -1"),
        (0, ("bindings", 1, "region"), 0, "used up to 0"),
        (0, ("bindings", 1, "binding"), 0, "binding 0 has 2 descriptors"),
        (0, ("bindings", 1, "binding"), 7, "but not its shader"),
        (0, ("regions", 0, "pointers"), [8], "leads to no buffer"),
        (5, ("regions", 0, "image", "extent"), [-8, -4, 1], "extent"),
        (5, ("regions", 0, "image", "extent"), [8, 2, 2], "extent"),
        (5, ("regions", 0, "image", "levels"), 10**12, "levels"),
        (5, ("regions", 0, "image", "view"), "CUBE", "layers"),
        (9, ("regions", 0, "pointers"), [0, 9], "outside its data"),
        (9, ("regions", 0, "pointers"), [0], "no pointer leads"),
        (9, ("regions", 0, "later_pointers"), [-8], "outside its data"),
        (9, ("push_pointers",), [8], "no pointer leads"),
        (9, ("reached", 1, "address"), 4096, "no pointer leads"),
        (9, ("reached", 1, "dtype"), "O", "cannot be of 'O'"),
    ],
)
def test_a_record_that_does_not_fit_its_data_is_refused(tmp_path, index, place, value, said):
    entries = forged(entries_of(OLD), f"dispatches/{index}.json", place, value)
    with pytest.raises(wb.StoreError, match=said):
        wb.Capture(written(tmp_path / "a.wbc", entries))[index].run()


@pytest.mark.quick
def test_a_blob_with_other_content_is_refused(tmp_path):
    path = written(tmp_path / "a.wbc", ENTRIES | {INPUT: bytes(1024)})
    assert "another SHA-256" in refusal_of(path)


STILL_POSSIBLE = [(OLD, 1, "offset"), (OLD, 1, "nbytes"), (OLD, 9, "address"), (OLD, 9, "name")]
"""Changes that describe another valid dispatch, such as a window that moves inside another."""


def outputs_of(dispatch):
    outputs = dispatch.run()
    return {key: np.asarray(outputs[key]).tobytes() for key in outputs}


def mutations(entries, generator):
    """Each field of each table with another value, and the dispatch that has it, if one does."""

    def other(value):
        if isinstance(value, list):
            return generator.choice([value[1:], value * 2, [*value, -1], [2**40]])
        if isinstance(value, int) and not isinstance(value, bool):
            return generator.choice([-1, 0, value + 1, value + 256, 2**31, 2**63, 2**70])
        return generator.choice([None, "", "O", 0, 1e300, {}])

    for name in (each for each in entries if each.endswith(".json")):
        index = int(name[len("dispatches/") : -len(".json")]) if "/" in name else None
        for place in fields_in(json.loads(entries[name])):
            yield index, (name, place), forged(entries, name, place, other)
    for name, dtype in COLUMNS.items():
        if f"columns/{name}" in entries:
            for value in (-1, 99, 2**31, 1e300 if "f" in dtype else 0):
                column = np.frombuffer(entries[f"columns/{name}"], dtype).copy()
                column[generator.randrange(len(column))] = np.array(value).astype(dtype)
                yield None, (name, value), entries | {f"columns/{name}": column.tobytes()}


@pytest.mark.parametrize(
    ("source", "share"),
    [(NEW, 0.03), pytest.param(NEW, 1, marks=slow), pytest.param(OLD, 1, marks=slow)],
)
def test_a_forged_field_is_refused_or_leaves_the_replay_as_it_was(tmp_path, source, share):
    generator, refused, tried, real = random.Random(0), 0, 0, wb.Capture(source)
    for index, what, entries in mutations(entries_of(source), generator):
        if generator.random() > share:
            continue
        tried += 1
        path = written(tmp_path / "a.wbc", entries, zipfile.ZIP_STORED)
        try:
            if index is None:
                read_whole(path)
                wb.Capture(path).export_perfetto(tmp_path / "a.pftrace")
            else:
                dispatch = wb.Capture(path)[index]
                assert len(dispatch.frame) and dispatch.expect
                is_right = outputs_of(dispatch) == outputs_of(real[index])
                assert is_right or (source, index, what[-1][-1]) in STILL_POSSIBLE, what
        except wb.StoreError:
            refused += 1
        except (wb.UnsupportedError, wb.SpirvError, wb.ArgumentError) as fault:
            assert re.search("no SPIR-V|No entry point|In the capture, ", str(fault)), what
    assert refused > tried / 2


def test_a_trace_is_written_in_less_memory_than_its_size(tmp_path):
    count = 20_000
    capture = timed(tmp_path / "a.wbc", np.arange(count) % 9, np.full(count, 10.0))
    path = tmp_path / "a.pftrace"
    assert peak_bytes(lambda: capture.export_perfetto(path)) < path.stat().st_size
    packets = Trace.FromString(path.read_bytes()).packet
    assert [each.timestamp for each in packets[1::2]] == [10_000 * (n + 1) for n in range(count)]
