"""Damage to a history file is noticed, and a write that fails changes nothing."""

import os
import random
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import pytest

import workbench as wb
from tests.support import ROOT, chain, need, slow, statuses
from workbench.results.history import database_at
from workbench.results.history_format import FORMAT_VERSION

NEWEST = ROOT / f"tests/data/history-{FORMAT_VERSION}.sqlite"


def copy_of(version, folder):
    return Path(shutil.copy(ROOT / f"tests/data/history-{version}.sqlite", folder / "h"))


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def readings(path):
    """What each way of reading the file gives: its answer, or None if it says "damaged"."""

    def answer(read, *arguments):
        try:
            return read(*arguments)
        except wb.StoreError as fault:
            assert "damaged" in str(fault).replace(str(path), "")
            return None

    if (history := answer(wb.History, path)) is None:
        return [None] * 7
    entry = database_at(history).entry
    return [answer(len, history), answer(lambda: history[-1].name)] + [
        answer(entry, id) for id in range(1, 6)
    ]


def outcomes_of_flips(bits, path):
    """Flip each bit in turn. No reading may change, unless it is refused."""
    whole, counts = NEWEST.read_bytes(), Counter()
    path.write_bytes(whole)
    truth = readings(path)
    assert None not in truth
    for bit in bits:
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        found = readings(path)
        assert all(each in (None, right) for each, right in zip(found, truth, strict=True)), bit
        assert path.read_bytes() == flipped, bit
        counts["harmless" if found == truth else "one" if any(found[2:]) else "all"] += 1
    return counts


def test_a_flipped_bit_is_harmless_or_noticed(tmp_path):
    whole, chance = NEWEST.read_bytes(), random.Random(0)
    version_and_application = [*range(60 * 8, 64 * 8), *range(68 * 8, 72 * 8)]
    anywhere = chance.sample(range(8 * len(whole)), 120)
    page_headers = [8 * page + chance.randrange(8 * 16) for page in range(0, len(whole), 4096)]
    counts = outcomes_of_flips([*version_and_application, *anywhere, *page_headers], tmp_path / "h")
    assert counts["one"] > 50 and counts["all"] >= 64


@pytest.mark.quick
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE results SET name = 'saxpx' WHERE id = 5",
        "UPDATE results SET created = '2001' WHERE id = 5",
        "UPDATE results SET kind = 'survey' WHERE id = 5",
        "UPDATE results SET key = 'other' WHERE id = 5",
        "UPDATE results SET id = 7 WHERE id = 5",
        "DELETE FROM results WHERE id = 5",
        "UPDATE trials SET result = 6 WHERE id = 2",
        "UPDATE trials SET id = 9 WHERE id = 1",
        "UPDATE trials SET key = 'other' WHERE id = 1",
        "UPDATE trials SET record = replace(record, 'wrong_answer', 'ok')",
        "DELETE FROM trials WHERE id = 3",
    ],
)
def test_damage_to_one_result_leaves_the_others_readable(tmp_path, change):
    path = copy_of(FORMAT_VERSION, tmp_path)
    sql(path, change)
    history = wb.History(path)
    # Adding must not make the damage look right. It would take a lost result's id.
    is_lost = change.startswith("DELETE FROM results")
    with pytest.raises(wb.StoreError, match="is damaged") if is_lost else nullcontext():
        history.add(history[1])
    for read in (lambda: history[5], lambda: list(history), lambda: history.frame):
        with pytest.raises(wb.StoreError, match="is damaged"):
            read()
    assert history[1].median_us == wb.History(NEWEST)[1].median_us


@pytest.mark.quick
def test_a_report_of_one_id_needs_no_other(cli, tmp_path):
    sql(copy_of(FORMAT_VERSION, tmp_path), "UPDATE results SET name = 'x' WHERE id = 2")
    assert cli("report", "h", "r.md", "--id", 1)[0] == 0
    status, said = cli("report", "h", "r.md")
    assert status == 2 and "Result 2" in said and "is damaged" in said


@pytest.mark.quick
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_migration_keeps_every_entry_and_then_guards_it(tmp_path, version):
    history = wb.History(copy_of(version, tmp_path))

    def contents():
        return [entry._replace(revision=None) for entry in database_at(history).entries()]

    before, keys = contents(), sql(history.path, "SELECT key FROM results")
    assert history.add(history[5]) == 6
    assert contents()[:5] == before
    assert sql(history.path, "SELECT key FROM results")[:5] == keys
    sql(history.path, "DELETE FROM trials WHERE id = 1")
    with pytest.raises(wb.StoreError, match="damaged"):
        history[5]


@contextmanager
def no_file_beyond(size):
    """Writes beyond this size fail, as on a full disk. Python ignores the signal."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.quick
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_adding_and_migrating_happen_wholly_or_not_at_all(tmp_path, version):
    sweep, path = wb.History(NEWEST)[5], copy_of(version, tmp_path)
    history, before = wb.History(path), path.read_bytes()
    for room in range(0, 1 << 20, 4096):
        try:
            with no_file_beyond(len(before) + room):
                history.add(sweep)
            break
        except wb.StoreError as fault:
            assert "Cannot write" in str(fault)
            assert len(history) == 5 and path.read_bytes() == before
    assert room > 0 and history[6].frame.equals(sweep.frame)


def in_namespace(mounting, code, folder):
    """What Python prints of `code`, after a mount that only its process sees."""
    can_mount = shutil.which("unshare") and not subprocess.call(["unshare", "-rm", "true"])
    need(can_mount, "user namespaces")
    line = ["unshare", "-rm", "sh", "-c", f'{mounting} && exec "$@"', folder]
    return subprocess.check_output(
        [*line, sys.executable, "-c", code, folder], cwd=ROOT, text=True
    ).strip()


FILLING = """
import sys, warnings, workbench as wb
from tests.support import chain
warnings.simplefilter("ignore")
wb.set_options({"profiler": {"max_time_s": 0.01}, "instrument": {"sanitize": "none"}})
history, (shader, args) = wb.History(sys.argv[1] + "/h"), chain()
swept = wb.sweep(shader, {"ROUNDS": range(30, 50)}, args, 64, store=history)
before = history.path.read_bytes()
try:
    history.add(swept)
except wb.StoreError as fault:
    (kept,) = history
    print(len(swept), swept.interrupted, 0 < len(kept) < 20, kept.interrupted)
    print("full" in swept.why_not_stored, "full" in str(fault), history.path.read_bytes() == before)
"""


@slow
def test_a_disk_that_really_fills(tmp_path):
    said = in_namespace('mount -t tmpfs -o size=72k none "$0"', FILLING, tmp_path)
    assert said.split() == ["20", "False", *["True"] * 5]


@slow
def test_every_format_opens_on_a_read_only_disk(tmp_path):
    for version in range(1, FORMAT_VERSION + 1):
        shutil.copy(ROOT / f"tests/data/history-{version}.sqlite", tmp_path)
    code = "import sys, pathlib, workbench as wb; print(*(len(list(wb.History(each))) for each in pathlib.Path(sys.argv[1]).iterdir()))"
    said = in_namespace('mount --bind -o ro "$0" "$0"', code, tmp_path)
    assert said.split() == ["5"] * FORMAT_VERSION


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_sweep_whose_store_fails_keeps_its_rows(tmp_path, recwarn, comes_back):
    path, away, (shader, args) = tmp_path / "h", tmp_path / "away", chain()

    def take_away(result, _total):
        if len(result) == 1 and path.exists():
            path.rename(away)
        elif len(result) == 3 and comes_back and away.exists():
            away.rename(path)

    swept = wb.sweep(shader, {"ROUNDS": [30, 40, 50]}, args, 64, store=path, progress=take_away)
    assert statuses(swept) == ["ok"] * 3 and not swept.interrupted
    assert ("Cannot write" in repr(swept)) != comes_back
    assert any("not wholly stored" in str(each.message) for each in recwarn) != comes_back
    (stored,) = wb.History(path if comes_back else away)
    assert (len(stored), stored.interrupted) == ((3, False) if comes_back else (1, True))


@pytest.mark.quick
def test_a_new_file_is_private_and_an_old_one_keeps_its_mode_and_its_links(tmp_path):
    link, real, result = tmp_path / "link", tmp_path / "deep" / "a?b#c%41", wb.History(NEWEST)[1]
    link.symlink_to(real)
    wb.History(link).add(result)
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    real.chmod(0o664)
    wb.History(link).add(result)
    assert link.is_symlink() and len(wb.History(real)) == 2
    assert stat.S_IMODE(real.stat().st_mode) == 0o664


@pytest.mark.quick
def test_what_is_no_file_is_refused_by_name(cli, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "loop").symlink_to("loop")
    for path, said in (("fifo", "a pipe"), (os.devnull, "a device"), (tmp_path, "a folder")):
        with pytest.raises(wb.StoreError, match=f"{path} is {said}"):
            wb.History(path)
        assert f"is {said}" in cli("report", path)[1]
    with pytest.raises(wb.StoreError, match=r"Cannot create .*loop"):
        wb.History("loop")
    assert (tmp_path / "fifo").is_fifo()


@pytest.mark.quick
def test_reading_an_empty_file_does_not_write_to_it(tmp_path):
    (tmp_path / "h").touch()
    assert list(wb.History(tmp_path / "h", create=False)) == []
    assert (tmp_path / "h").read_bytes() == b""
