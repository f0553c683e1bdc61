"""Every verb works on everything that runs, and gives the same answer for the same work."""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import X, Y, edited
from tests.support import XY, kernel_text
from workbench.cli.job_files import JobFile
from workbench.runnables.runnable import Runnable

LINE = "    if (i < n) y[i] = a * y[i] + TIMES * x[i];"
MARKED = f"    // wb:region axpy\n{LINE}\n    // wb:end"
RIGHT = 2 * Y + X
SPACE = {"local_size_x": [8, 32]}


def axpy(*changes):
    """The C program's shader, with a region, and the constants that the program sets."""
    return edited("axpy", LINE, MARKED, *changes).specialize({"TIMES": 1}, local_size=64)


def arguments(x=X, y=Y):
    return {"x": x.copy(), "y": y.copy(), "a": 2.0, "n": len(x)}


def operator_of(own):
    class Axpy:
        shader = own
        output = "y"

        def sample(n=256):
            return {"x": X[:n], "y": Y[:n]}

        def arguments(x, y):
            return arguments(x, y)

        def launch(shader, args):
            return {"size": args["n"]}

        def reference(x, y):
            return 2 * y + x

    return wb.operator("axpy", registry=wb.Registry())(Axpy)


JOB = """
shader = "axpy.comp"
size = 256
args = { x = { file = "x.npy" }, y = { file = "y.npy" }, a = 2.0, n = 256 }
expect = { y = "2 * y + x" }
"""


def job_of(shader, folder):
    shader.save(folder / "axpy.comp")
    np.save(folder / "x.npy", X)
    np.save(folder / "y.npy", Y)
    (folder / "job.toml").write_text(JOB)
    return JobFile(folder / "job.toml")


@pytest.fixture(scope="module", params=["shader", "sequence", "operator", "dispatch", "job"])
def kind(request, tmp_path_factory):
    """One dispatch of `axpy`: its subject, what a verb takes beside that, and its output's key."""
    shader, call, key = axpy(), {}, "y"
    if request.param == "shader":
        subject, call = shader, {"args": arguments(), "size": 256}
    elif request.param == "sequence":
        subject = wb.Sequence().add(shader, arguments(), size=256)
    elif request.param == "operator":
        subject = operator_of(shader)
    elif request.param == "job":
        subject = job_of(shader, tmp_path_factory.mktemp("job"))
    else:
        subject, key = request.getfixturevalue("everything")["plain"].with_shader(shader), (0, 1)
    return SimpleNamespace(subject=subject, call=call, key=key, shader=shader)


def test_a_shader_has_every_verb_that_the_others_have():
    verbs = [name for name in vars(Runnable) if not name.startswith("_") and name != "workload"]
    assert "trace" in verbs
    for name in verbs:
        own, other = (inspect.signature(getattr(each, name)) for each in (wb.Shader, Runnable))
        assert other.parameters.keys() - own.parameters.keys() <= {"inputs", "named", "shader"}


def test_run_profile_and_sanitize(kind):
    subject, call, key = kind.subject, kind.call, kind.key
    assert np.array_equal(subject.run(**call)[key], RIGHT)
    timed = subject.profile(**call, expect={key: RIGHT}, flops=768)
    assert (timed.checked, timed.flops, timed.groups) == (True, 768, (4, 1, 1))
    with pytest.raises(wb.WrongAnswerError):
        subject.profile(**call, expect={key: RIGHT + 1})
    assert subject.sanitize(**call).sound


def test_trace_and_regions(kind):
    traced = kind.subject.trace(**kind.call)
    assert traced.bytes == 3 * 4 * 256
    assert "axpy" in set(kind.subject.regions(**kind.call).frame["region"])


def test_counters_are_refused_on_a_cpu_driver(kind, lavapipe):
    with pytest.raises(wb.UnsupportedError, match="no hardware counters"):
        kind.subject.counters(**kind.call, device="lavapipe")


def test_compare(kind):
    data = kind.call or {"args": kind.subject}
    found = wb.compare({"old": kind.shader, "new": axpy("a * y[i]", "y[i] * a")}, **data)
    assert [each.name for each in found.measurements.values()] == ["old", "new"]
    assert all(each.checked for each in found.measurements.values())
    with pytest.raises(wb.WrongAnswerError, match="new"):
        wb.compare({"old": kind.shader, "new": axpy("a * y[i]", "y[i]")}, **data)


def test_sweep(kind):
    found = wb.sweep(kind.subject, SPACE | {"TIMES": [1, 2]}, **kind.call, progress=False)
    rows = found.frame.set_index(["TIMES", "local_size_x"])["status"]
    assert (list(rows[1]), list(rows[2])) == (["ok"] * 2, ["wrong_answer"] * 2)
    assert found.best.shader.local_size[0] == found.best["local_size_x"]


def test_explore_and_its_script(kind, opened):
    view = opened(kind.subject, **kind.call, expect={kind.key: RIGHT})
    view.controls["local_size_x"].value = 16
    view.wait(views=False)
    assert (view.measurement.checked, view.measurement.groups) == (True, (16, 1, 1))
    scope = {"args": arguments(), "expect": {kind.key: RIGHT}}
    scope |= dict.fromkeys(["operator", "sequence", "jobfile"], kind.subject)
    exec(view.python(), scope)
    assert (scope["measurement"].checked, scope["measurement"].groups) == (True, (16, 1, 1))
    view.controls["TIMES"].value = 2
    view.wait(views=False)
    assert isinstance(view.error, wb.WrongAnswerError)


def test_explain(kind, radv, tmp_path):
    odd = kind.shader.specialize(local_size=48)
    if kind.call:
        subject = wb.Step(odd, arguments(), size=256)
    elif isinstance(kind.subject, wb.Dispatch):
        subject = kind.subject.with_shader(odd)
    elif isinstance(kind.subject, wb.Operator):
        subject = operator_of(odd)
    elif isinstance(kind.subject, JobFile):
        subject = job_of(odd, tmp_path)
    else:
        subject = wb.Sequence().add(odd, arguments(), size=256)
    found = wb.explain(subject, target=radv).frame.set_index("kind")
    assert found.loc["partial_subgroup", "value"] == 48


@pytest.fixture
def two_shaders():
    """A sequence that doubles y and adds x, and then adds SHIFT. Both steps share y."""
    first, args = axpy(), arguments()
    text = first.source.replace("a * y[i] + TIMES * x[i]", "y[i] + SHIFT")
    second = wb.compile(text, name="shift", defines={"SHIFT": 1}).specialize(local_size=48)
    return wb.Sequence([wb.Step(each, args, size=256) for each in (first, second)]), first, second


def test_a_sweep_of_a_sequence_varies_the_shader_that_has_the_keys(two_shaders):
    sequence, _, _ = two_shaders
    found = wb.sweep(sequence, {"SHIFT": [1, 2]}, expect={"y": RIGHT + 2}, progress=False)
    assert list(found.frame["status"]) == ["wrong_answer", "ok"]
    assert (found.best.shader.name, found.best.shader.defines["SHIFT"]) == ("shift", 2)


def test_a_sweep_of_a_sequence_asks_which_shader_if_several_have_the_keys(two_shaders):
    sequence, _, second = two_shaders
    with pytest.raises(wb.ArgumentError, match=r"edited, shift.*wb.sweep\(shader, space, seq"):
        wb.sweep(sequence, SPACE)
    found = wb.sweep(second, SPACE, sequence, expect={"y": RIGHT + 1}, progress=False)
    assert list(found.frame["status"]) == ["ok", "ok"]


def test_a_shader_replaces_its_namesake_in_a_sequence(two_shaders):
    sequence, _, second = two_shaders
    assert np.array_equal(sequence.run(shader=second.configure({"SHIFT": 5}))["y"], RIGHT + 5)
    assert np.array_equal(sequence.run()["y"], RIGHT + 1)
    with pytest.raises(wb.ArgumentError, match="which of them saxpy replaces"):
        sequence.run(shader=wb.registry["saxpy"])


def test_a_swept_sequence_launches_with_the_counts_that_an_earlier_step_wrote():
    counts, args = wb.buffer(np.zeros(3, np.uint32)), arguments()
    writes = wb.compile(
        "#version 450\nlayout(binding = 0) buffer C { uvec3 counts; };"
        "void main() { counts = uvec3(4, 1, 1); }"
    )
    sequence = wb.Sequence().add(writes, {"counts": counts}, groups=1)
    sequence.add(axpy(), args, groups=counts)
    found = wb.sweep(sequence, {"TIMES": [1, 2]}, expect={"y": RIGHT}, progress=False)
    assert list(found.frame["status"]) == ["ok", "wrong_answer"]


def test_findings_for_several_shaders_name_their_own(two_shaders, radv):
    found = wb.explain(two_shaders[0], target=radv).frame
    assert list(found.query("kind == 'partial_subgroup'")["shader"]) == ["shift"]


def test_an_operator_is_explained_with_the_shader_that_the_target_gets(radv):
    assert wb.explain(wb.registry.operator("matmul"), target=radv).name == "matmul_blocked"


def test_a_result_describes_the_shader_of_a_sequence_that_is_varied(two_shaders, opened):
    sequence, _, second = two_shaders
    timed = sequence.profile(shader=second)
    assert (timed.shader, timed.groups) == (second, (6, 1, 1))
    view = opened(second, sequence)
    view.controls["local_size_x"].value = 32
    view.wait()
    assert view.measurement.groups == (8, 1, 1)
    assert ">paired<" in view._repr_mimebundle_()["text/html"]


def test_the_script_of_a_sequence_tells_namesakes_apart(opened):
    once, twice, args = axpy(), axpy().specialize({"TIMES": 2}), arguments()
    sequence = wb.Sequence([wb.Step(each, args, size=256) for each in (once, twice)])
    scope = {"sequence": sequence, "expect": {"y": 2 * RIGHT + 3 * X}}
    view = opened(twice, sequence, expect=scope["expect"])
    view.controls["TIMES"].value = 3
    view.wait(views=False)
    exec(view.python(), scope)
    assert scope["measurement"].checked


def test_each_candidate_in_a_sequence_takes_its_own_place(two_shaders):
    sequence, first, second = two_shaders
    candidates = {"given": first, "edited": second.specialize(local_size=32)}
    found = wb.compare(candidates, sequence, expect={"y": RIGHT + 1}).measurements["edited"]
    assert found.provenance["launch"][1].startswith("8 × 1 × 1 workgroups of 32")


def test_a_sweep_of_a_sequence_takes_the_shader_with_most_of_the_keys(two_shaders):
    found = wb.sweep(two_shaders[0], {"SHIFT": [1], "local_size_x": [8]}, progress=False)
    assert found.best.shader.name == "shift"


def test_a_result_of_a_sequence_that_expect_leaves_out_may_not_be_spoilt():
    scale = wb.compile(kernel_text(XY, "y[i] = K * x[i];"), defines={"K": 2})
    copy = wb.compile(kernel_text(XY, "y[i] = x[i];"))
    steps = [wb.Step(each, {"x": X, "y": np.zeros_like(X)}, size=256) for each in (scale, copy)]
    found = wb.sweep(wb.Sequence(steps), {"K": [2, 3]}, expect={"y": X}, progress=False)
    assert list(found.frame["checked"]) == [True, False]
    assert "earlier y #1" in repr(found) and found.best["K"] == 2


def test_the_explorer_and_a_trace_keep_the_data_of_the_call(opened):
    args = arguments()
    sequence = wb.Sequence().add(axpy(), args, size=256)
    view, traced = opened(sequence, expect={"y": RIGHT}), axpy().trace(args, size=256)
    args["x"][:], args["n"] = 0, 3
    view.controls["local_size_x"].value = 16
    view.wait(views=False)
    assert view.error is None and view.measurement.groups == (16, 1, 1)
    assert traced.measurement.provenance["values"]["n"] == "256"


def test_the_measurement_of_a_sequence_is_explained_for_all_its_shaders(two_shaders, radv):
    found = wb.explain(two_shaders[0].profile(), target=radv).frame
    assert list(found.query("kind == 'partial_subgroup'")["shader"]) == ["shift"]


def test_a_launch_that_a_buffer_gives_is_not_called_small(radv):
    def kinds(groups):
        step = wb.Step(axpy(), arguments(), groups=groups)
        return set(wb.explain(step, target=radv).frame["kind"])

    assert kinds(0) - kinds(wb.buffer(np.zeros(3, np.uint32))) == {"few_workgroups"}


def test_a_dispatch_without_data_is_explained(record, radv):
    dispatch = record("plain", data="none")[0]
    assert not dispatch.has_data
    assert wb.explain(dispatch, target=radv).name == "plain"


def test_an_operator_s_input_may_have_the_name_of_a_keyword():
    class Scale:
        shader = axpy()
        output = "y"

        def sample():
            return {"atol": 2.0}

        def arguments(atol):
            return arguments() | {"a": atol}

        def launch(shader, args):
            return {"size": 256}

        def reference(atol):
            return 3 * Y + X

    scale = wb.operator("scale", registry=wb.Registry())(Scale)
    assert scale.profile(atol=3.0).checked
    with pytest.raises(wb.WrongAnswerError):
        scale.profile(atol=1e9)


def test_what_has_its_own_data_refuses_more(two_shaders):
    sequence = two_shaders[0]
    with pytest.raises(wb.ArgumentError, match="takes no positional arguments"):
        sequence.run(arguments())
    with pytest.raises(wb.ArgumentError, match="takes no argument 'size'"):
        sequence.trace(size=256)
    with pytest.raises(wb.ArgumentError, match="size would have no effect"):
        wb.sweep(sequence, SPACE, size=256)
    with pytest.raises(wb.ArgumentError, match="Only a shader can run on the data"):
        wb.sweep(operator_of(axpy()), SPACE, sequence)


def test_diagnose(kind):
    found = kind.subject.diagnose(**kind.call, expect={kind.key: RIGHT}, progress=False)
    assert found.measurement.checked
    assert "workgroups of 256" in " ".join(found.experiments["change"])
    with pytest.raises(wb.WrongAnswerError):
        kind.subject.diagnose(**kind.call, expect={kind.key: RIGHT + 1}, progress=False)
