"""The explorer and the disk: includes, saving, watching, and the work that it keeps."""

import json
import shutil

import numpy as np
import pytest

import workbench as wb
from tests.explorer.exploring import MAIN, edit
from tests.explorer.viewing import click, html_in, type_in
from tests.support import ROOT, chain, source, until


def size_of(view):
    return None if view.error or not view.shader else view.shader.local_size[0]


def test_an_include_is_edited_restored_and_saved(opened, files):
    main, header = files
    view = opened(main)
    edit(view, header, "#define SIZE 4\n")
    assert (size_of(view), header.read_text()) == (4, "#define SIZE 2\n")
    scope = {}
    exec(view.python(), scope)
    assert scope["shader"].local_size[0] == 4
    assert view.save() == [header] and header.read_text() == "#define SIZE 4\n"
    header.unlink()
    for attempt, size in [(1, 2), (2, 4)]:
        view.restore(attempt)
        view.wait(views=False)
        assert size_of(view) == size
    assert "+#define SIZE 4" in view.diff(1, 2).source


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_saving_keeps_the_encoding_the_line_ends_and_a_link(opened, tmp_path, encoding):
    text = source("// Größe für alle Fälle\nlayout(local_size_x = 2) in;\nvoid main() {}\n")
    real, link = tmp_path / "real.comp", tmp_path / "link.comp"
    real.write_text(text, encoding, newline="\r\n")
    real.chmod(0o640)
    link.symlink_to(real)
    view = opened(link)
    type_in(view, "source", text.replace("= 2", "= 4"))
    view.save()
    assert real.read_bytes() == text.replace("= 2", "= 4").replace("\n", "\r\n").encode(encoding)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_saving_asks_before_it_replaces_another_s_change(opened, files):
    main, _ = files
    view = opened(main)
    type_in(view, "source", MAIN + "// mine")
    main.write_text(MAIN + "// theirs")
    with pytest.raises(wb.StoreError, match="changed on disk"):
        view.save()
    view._saving.save()
    assert "changed on disk" in html_in(view._saving) and "theirs" in main.read_text()
    click(view._saving, "Overwrite")
    assert "mine" in main.read_text()


def test_watching_starts_from_the_file_as_it_is(opened, files):
    main, _ = files
    shader = wb.load(main)
    main.write_text(MAIN.replace("= SIZE", "= 5"))
    assert size_of(opened(shader, watch=True)) == 5


def test_watching_follows_files_that_are_broken_new_or_deleted(opened, files, tmp_path):
    main, header = files
    header.write_text("#define SIZE oops\n")
    view = opened(main, watch=True)
    assert isinstance(view.error, wb.CompileError)
    steps = [
        (header, "#define SIZE 16\n", 16),
        (header, '#include "new.h"\n', None),
        (tmp_path / "new.h", "#error broken\n", None),
        (tmp_path / "new.h", "#define SIZE 32\n", 32),
        (tmp_path / "new.h", None, None),
        (main, MAIN.replace('#include "size.h"', "#define SIZE 3"), 3),
        (main, None, None),
        (main, MAIN.replace('#include "size.h"', "#define SIZE 7"), 7),
    ]
    for count, (path, text, size) in enumerate(steps, 2):
        path.unlink() if text is None else path.write_text(text)
        until(lambda: len(view.history) == count)  # noqa: B023 - called at once
        assert size_of(view) == size


def test_work_is_offered_back_whole(opened, files, tmp_path, radv):
    main, header = files
    how = {"keep": tmp_path / "kept", "targets": radv}
    opened(main, **how).close()
    assert not how["keep"].exists()
    first = opened(main, **how)
    edit(first, header, "#define SIZE 4\n")
    first.pin()
    first.controls["optimize"].value = "size"
    first.wait(views=False)
    assert not opened(main, **how).resume()  # The first still has it.
    first.controls["source"].value = MAIN + "half a thought"
    first.close()

    second = opened(main, **how)
    assert (size_of(second), len(second.history)) == (2, 1)
    assert "3 attempts, unsaved edits" in second._offer.children[1].children[0].label
    assert second.resume() and second.wait(views=False)
    assert second.controls["source"].value.endswith("half a thought")
    assert list(second.history["status"]) == ["ok"] * 4 + ["compile_error"]
    assert second.history[:3].equals(first.history)
    assert second._session.log.baseline.number == 2
    second.restore(3)
    second.wait(views=False)
    assert (size_of(second), second.controls["optimize"].value) == (4, "size")
    assert second.diff(1, 6).targets[radv].assembly is not None
    assert header.read_text() == "#define SIZE 2\n"


def test_kept_edits_do_not_hide_a_file_that_changed_since(opened, files, tmp_path):
    main, _ = files
    first = opened(main, keep=tmp_path / "kept")
    type_in(first, "source", MAIN + "// mine")
    first.close()
    main.write_text(MAIN + "// theirs")
    second = opened(main, keep=tmp_path / "kept")
    second.resume()
    with pytest.raises(wb.StoreError, match="changed on disk"):
        second.save()


def test_a_kept_baseline_is_met_again_but_not_on_another_problem(opened, tmp_path):
    shader, args = chain()
    first = opened(shader, args, 4096, keep=tmp_path)
    type_in(first, "ROUNDS", "800")
    first.close()
    for length, size, said in [
        (4096, 4096, ">paired<"),
        (8192, 8192, "ran on arrays of other shapes"),
        (4096, 256, "from another run of the cell"),
    ]:
        view = opened(shader, args | {"result": np.zeros(length, "f4")}, size, keep=tmp_path)
        assert view.resume() and view.wait()
        assert said in view._heading.value
        view.close()


def test_damaged_newer_or_unwritable_work_is_named_and_left(opened, files, tmp_path):
    main, _ = files
    first = opened(main, keep=tmp_path / "kept")
    type_in(first, "source", MAIN + "// mine")
    first.close()
    (folder,) = (tmp_path / "kept").glob("a/2*")
    newer = shutil.copytree(folder, folder.with_name("newer")) / "work.json"
    newer.write_text(json.dumps({"format_version": 99}))
    (folder / "attempt-1.json.gz").write_bytes(b"\x1f\x8b damaged")
    second = opened(main, keep=tmp_path / "kept")
    assert second.resume() and second.wait(views=False)
    assert list(second.history["attempt"]) == [2, 3, 4]
    assert all(each in second._messages.value for each in ("version 99", "Attempt 1 could not"))
    assert newer.exists()
    third = opened(main, keep=main)
    type_in(third, "source", MAIN + "// more")
    assert third.error is None and "Cannot keep the work" in third._messages.value


def test_work_of_format_version_1_opens_in_another_folder(opened, tmp_path):
    shutil.copytree(ROOT / "tests/data/explorer-1", tmp_path, dirs_exist_ok=True)
    view = opened(tmp_path / "chain.comp", chain()[1], 4096, keep=tmp_path / "kept")
    assert view.resume() and view.wait(views=False)
    assert list(view.history["status"][:3]) == ["ok", "ok", "compile_error"]
    assert view.save() == [tmp_path / "one.h", tmp_path / "chain.comp"]
    assert (tmp_path / "one.h").read_text() == "#define ONE (0.5 + 0.5)\n"
    assert view.history["sound"][1] and view.history["registers"][1] > 0
    assert view.controls["ROUNDS"].value == 3000 and "oops" in view.controls["source"].value
    assert "The ratio is paired" in repr(view.diff(1, 2))


@pytest.mark.parametrize("is_read", [False, True])
def test_saving_a_restored_include_asks_too(opened, files, is_read):
    main, header = files
    view = opened(main)
    header.write_text("#define SIZE 8 // theirs\n")
    if is_read:
        type_in(view, "source", MAIN + "// mine")
    view.restore(1)
    view.wait(views=False)
    assert size_of(view) == 2
    with pytest.raises(wb.StoreError, match="changed on disk"):
        view.save()
    assert view.save(overwrite=True) == [header]


def test_an_edit_that_is_replaced_before_its_attempt_stays_in_the_history(opened, files):
    view = opened(files[0])
    view.controls["source"].value = MAIN + "// a thought"
    view.restore(1)
    view.wait(views=False)
    assert list(view.history["status"]) == ["ok", "stopped", "ok"]
    assert "a thought" in view.diff(1, 2).source


def test_a_file_that_changed_after_loading_is_named(opened, files):
    shader = wb.load(files[0])
    files[0].write_text(MAIN + "// newer")
    assert "has changed on disk" in opened(shader)._messages.value


def test_a_sweep_s_row_opens_with_the_includes_that_were_swept(files, radv):
    main, header = files
    swept = wb.sweep(wb.load(main), {"optimize": ["size"]}, target=radv)
    header.write_text("#define SIZE 8\n")
    view = wb.explore_sweep(swept).open_row(0)
    assert view.wait() and size_of(view) == 2
    with pytest.raises(wb.StoreError, match="changed on disk"):
        view.save()


def test_what_another_call_had_is_named(opened, tmp_path):
    shader, args = chain()
    first = opened(shader, args, 4096, keep=tmp_path)
    type_in(first, "local_size_x", "32")
    first.close()
    second = opened(shader.configure({"ROUNDS": 7}), args | {"half_": 0.75}, 4096, keep=tmp_path)
    second.resume()
    second.restore(1)
    second.wait(views=False)
    assert "which had half_=0.5, ROUNDS=200" in second._messages.value
    assert list(second.diff(1, 3).frame.set_index("what").loc["ROUNDS"][:2]) == [200, 7]
