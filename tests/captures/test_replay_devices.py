"""Which device replays a captured dispatch."""

import json
import sys
import zipfile

import pytest

import workbench as wb
from tests.captures.capturing import edited
from tests.programs import HERE
from tests.support import need


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """A capture on the system's lavapipe, which is not the default device."""
    path = tmp_path_factory.mktemp("elsewhere") / "a.wbc"
    capture = wb.capture([sys.executable, HERE / "wgpu_blur.py"], path)
    need(not capture.frame["device"][0].startswith(wb.devices()["name"][0]), "a second device")
    return capture


def test_a_replay_goes_to_the_capture_s_device_unless_another_is_chosen(elsewhere):
    dispatch, own = elsewhere[0], elsewhere.frame["device"][0]
    view = wb.explore(dispatch, targets=())
    view.wait(views=False)
    view.close()
    results = [
        dispatch.profile(),
        dispatch.sanitize(),
        dispatch.trace(),
        wb.compare({"a": dispatch.shader, "b": dispatch.shader}, dispatch).measurements["b"],
        wb.sweep(dispatch, {"local_size_x": [4]}, progress=False),
        view.measurement,
    ]
    assert [each.provenance["device"] for each in results] == [own] * len(results)
    assert not any("stands in" in repr(each) for each in results)
    # The two drivers filter a texture differently.
    with wb.option_context("vulkan", "device", "0"):
        by_option = dispatch.profile(atol=0.02)
    for chosen in (by_option, dispatch.profile(device=0, atol=0.02)):
        assert chosen.device != own and "which was not chosen" in repr(chosen)


def test_results_and_errors_say_which_device_stands_in(everything, tmp_path):
    moved = tmp_path / "moved.wbc"
    with zipfile.ZipFile(everything.path) as old, zipfile.ZipFile(moved, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "capture.json":
                header = json.loads(data)
                for queue in header["queues"]:
                    queue["device"]["name"] = "Absent GPU"
                data = json.dumps(header)
            new.writestr(name, data)
    dispatch = wb.Capture(moved)["plain"]
    said = f"captured on Absent GPU, which is not present here. {wb.devices()['name'][0]} stands in"
    assert said in repr(dispatch.profile()) and said in repr(dispatch.sanitize())
    with pytest.warns(UserWarning, match="stands in"):
        dispatch.run()
    with pytest.raises(wb.WrongAnswerError) as caught:
        dispatch.with_shader(edited("axpy", "i < n", "i < n - 1")).profile()
    assert said in str(caught.value)


def test_robust_access_carries_over_to_a_driver_that_has_it_only_for_a_whole_device(elsewhere):
    """Debian 12's lavapipe, 22.3, is one. wgpu asks for robust access, and relies on it."""
    dispatch = elsewhere[1]
    timed = dispatch.profile()
    assert timed.checked and timed.device == elsewhere.frame["device"][0]
    step = wb.Step(dispatch.shader, dispatch.args, groups=dispatch.groups, push=dispatch.push)
    for outputs in (dispatch.run(), wb.Sequence([step]).run(device=timed.device)):
        assert outputs[1, 0].sum() == pytest.approx(float(elsewhere.stdout))
