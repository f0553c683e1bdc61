"""Sanitizing captures: the command, and modules that other compilers made."""

import json

from tests.test_forged_captures import entries_of, written


def with_damaged(capture, path, *indices):
    """A copy of the capture in which the records of these dispatches cannot be read."""
    spoilt = {f"dispatches/{index}.json": b"{}" for index in indices}
    return written(path, entries_of(capture.path) | spoilt)


def test_a_dispatch_that_cannot_be_sanitized_is_listed_and_the_rest_go_on(cli, record, tmp_path):
    path = with_damaged(record("plain variants"), tmp_path / "damaged.wbc", 0)
    status, said = cli("sanitize", path, "--report", "r.json")
    assert status == 0 and said.count("no findings") == 2 and "but not all was checked" in said
    (note,) = json.loads((tmp_path / "r.json").read_text())["conclusion"]["notes"]
    assert note.startswith("Dispatch 0 of plain is unchecked.") and "damaged" in note
    assert note in said
    assert cli("sanitize", path, "--strict")[0] == 1


def test_a_capture_of_which_nothing_could_be_sanitized_does_not_pass(cli, record, tmp_path):
    path = with_damaged(record("plain"), tmp_path / "damaged.wbc", 0)
    for report in ("r.md", "r.csv", "r.html"):
        status, said = cli("sanitize", path, "--report", report)
        assert status == 2 and "Passed" not in said and "no dispatch could be sanitized" in said
        assert "Dispatch 0 of plain is unchecked" in (tmp_path / report).read_text()
