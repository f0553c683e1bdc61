"""An explorer's kept work is private, whole, and checked when it is read."""

import gzip
import os
import shutil

import pytest

from tests.explorer.exploring import MAIN
from tests.explorer.viewing import click, html_in, type_in
from tests.support import CHAIN, ROOT, chain, source, write
from workbench.explorer.kept_work import WorkStore


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "kept"


def test_kept_work_is_private(opened, files, kept):
    usual = os.umask(0)
    try:
        view = opened(files[0], keep=kept)
        type_in(view, "source", MAIN + "// mine")
        view.wait()
    finally:
        os.umask(usual)
    modes = {path.name: path.stat().st_mode & 0o077 for path in [kept, *kept.rglob("*")]}
    assert {"lock", "work.json", "attempt-2.json.gz"} < modes.keys() and not any(modes.values())


def test_no_changed_byte_changes_the_work_that_is_offered(opened, files, kept):
    view = opened(files[0], keep=kept)
    type_in(view, "source", MAIN + "// mine")
    view.close()
    store = WorkStore(kept, "a", str(files[0]), None, "")
    (path,), whole = kept.rglob("work.json"), store.offers()
    data = path.read_bytes()
    assert len(whole[0]) == 1
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        offers, faults = store.offers()
        assert (offers, faults) == whole or (not offers and str(path.parent) in faults[0]), at


@pytest.mark.parametrize("is_noticed_at_close", [False, True])
def test_work_that_could_not_be_kept_is_kept_once_it_can(opened, files, kept, is_noticed_at_close):
    kept.write_text("A file is in the way.")
    view = opened(files[0], keep=kept)
    type_in(view, "source", MAIN + "// mine")
    assert "Cannot keep the work" in view._messages.value and view.has_unkept_work
    kept.unlink()
    if not is_noticed_at_close:
        type_in(view, "local_size_x", "4")
        assert "Cannot keep the work" not in view._messages.value
    view.close()
    again = opened(files[0], keep=kept)
    assert again.resume() and again.controls["source"].value == MAIN + "// mine"
    assert again.history[:2].equals(view.history[:2])


def test_work_whose_folder_was_deleted_is_kept_anew_and_whole(opened, files, kept):
    view = opened(files[0], keep=kept)
    type_in(view, "source", MAIN + "// mine")
    view.wait()
    shutil.rmtree(kept)
    type_in(view, "source", MAIN + "// more")
    assert not opened(files[0], keep=kept).resume()  # The first still has it.
    view.close()
    again = opened(files[0], keep=kept)
    assert again.resume() and again.history[:3].equals(view.history)
    assert kept.stat().st_mode & 0o077 == 0


def test_work_that_is_nested_too_deeply_is_named_and_passed_over(tmp_path):
    write(tmp_path, {"k/earlier/work.json": "[" * 100_000})
    offers, (fault,) = WorkStore(tmp_path, "k", None, None, "").offers()
    assert not offers and "nested too deeply" in fault


def test_an_offer_names_its_values_and_asks_before_it_replaces_an_edit(opened, tmp_path):
    first = opened(*chain(), 4096, keep=tmp_path)
    type_in(first, "ROUNDS", "77")
    first.close()
    second = opened(*chain(), 4096, keep=tmp_path)
    assert second._offer.children[1].children[0].label.endswith("2 attempts, ROUNDS=77")
    type_in(second, "source", source(f"{CHAIN}// mine"))
    click(second, "Resume")
    assert "replaces the text" in html_in(second) and "// mine" in second.controls["source"].value
    click(second, "Resume anyway")
    assert second.wait(views=False) and second.shader.defines["ROUNDS"] == 77


@pytest.mark.parametrize(
    ("unit", "mib", "said"),
    [(b" ", 4096, "over the limit"), (b"[],", 12, "over the limit"), (b"[", 1, "nested")],
)
def test_kept_work_that_inflates_is_refused(tmp_path, unit, mib, said):
    shutil.copytree(ROOT / "tests/data/explorer-1/kept", tmp_path, dirs_exist_ok=True)
    (attempt,) = tmp_path.rglob("attempt-2.json.gz")
    attempt.write_bytes(gzip.compress(unit * ((1 << 20) // len(unit))) * mib)
    store = WorkStore(tmp_path, "chain", str(tmp_path.parent / "chain.comp"), None, "")
    (kept,), _ = store.offers()
    _, attempts, (fault,) = store.take(kept)
    store.close()
    assert list(attempts) == [1, 3] and said in fault
