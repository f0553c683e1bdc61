"""Input past a stated limit is refused within a second and 200 MB; large legal input starts soon."""

import cProfile
import gzip
import itertools
import shutil
import tracemalloc
from contextlib import contextmanager

import pytest
from numpy.lib.format import write_array_header_1_0

import workbench as wb
from tests.support import ROOT, chain, source, write
from workbench.cli import job_values
from workbench.cli.job_tables import ArrayTable
from workbench.data.expressions import evaluate
from workbench.explorer.keeping import Shelf
from workbench.tuning.spaces import Space

HEAD = "t:\n  parameter_names_with_default_values: {V: 1}\n  shader_variants: [{NAME: t}]\n"
AXES = HEAD + "  generate_variant_forall:\n"
ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(10)
)


@contextmanager
def with_little_work():
    """Going through every item of the inputs here would take tens of millions of calls."""
    with cProfile.Profile() as profile:
        yield
    assert sum(each.callcount for each in profile.getstats()) < 8_000_000


def refused_quickly(call, error, said):
    with with_little_work(), pytest.raises(error, match=said):
        call()
    tracemalloc.start()
    try:
        with pytest.raises(error):
            call()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (AXES + "    V: [{RANGE: [0, 1000000000]}]", "50,000 variants"),
        (
            AXES + "".join(f"    V{n}: [{{RANGE: [0, 40000]}}]\n" for n in range(200)),
            "50,000 variants",
        ),
        (ALIASES + HEAD, "aliases"),
        (HEAD + "loop: &loop [*loop]", "aliases"),
        (HEAD + "deep: " + "[" * 100_000 + "]" * 100_000, "levels|depth"),
    ],
    ids=["range", "product", "aliases", "cycle", "depth"],
)
def test_vast_yaml(tmp_path, text, said):
    write(tmp_path, {"t.glsl": source("void main() {}"), "t.yaml": text})
    registry = wb.Registry()
    refused_quickly(lambda: registry.load_library(tmp_path), wb.TemplateError, said)


@pytest.mark.parametrize("axis", [lambda: range(10**9), lambda: range(10**30), itertools.count])
def test_a_vast_axis(axis):
    shader, args = chain()
    sweep = wb.sweep
    refused_quickly(
        lambda: sweep(shader, {"ROUNDS": axis()}, args, 4096), wb.ArgumentError, "the most"
    )


@pytest.mark.parametrize(
    "text",
    [
        "((((9**64)**64)**64)**64)**64",
        "9**9**9",
        "[1]*10**10",
        "10**10*'a'",
        "[[[1]*4000]*4000]*4000",
        "'%999999999d' % 1",
        "-" * 9000 + "1",
        "1+" * 10**6 + "1",
    ],
    ids=range(8),
)
def test_vast_arithmetic(text):
    refused_quickly(lambda: evaluate(text, {}), wb.ArgumentError, "Cannot evaluate")


def test_ordinary_arithmetic():
    assert evaluate("[2**70 // 2**68, 2**-1] + [1] * 2", {}) == (4, 0.5, 1, 1)


@pytest.mark.parametrize("strategy", ["grid", "random", "bayesian"])
def test_a_million_points_start_with_little_work(strategy):
    shader, args = chain()
    how = {"where": "ROUNDS % 2 == 0", "strategy": strategy, "budget": 2}
    wb.sweep(shader, {"ROUNDS": [50]}, args, 4096, **how)
    with with_little_work():
        swept = wb.sweep(
            shader, {"ROUNDS": range(50, 10_050), "local_size_x": range(1, 101)}, args, 64, **how
        )
    assert list(swept.frame["ROUNDS"] % 2) == [0, 0]


def test_a_large_space_gives_each_legal_point_once():
    space = Space({"a": range(150), "b": range(100)}, lambda a, b: a != b)
    shuffled = list(space.shuffled(1))
    assert sorted(shuffled) == list(space.in_order()) != shuffled
    assert len(set(shuffled)) == 14_900


@pytest.mark.parametrize("blank", ["\n", "  \n"])
def test_a_template_of_many_blank_lines(blank):
    template = source("layout(local_size_x = ${N}) in; void main() {}") + blank * 60_000 + "// end"
    shader = wb.compile(template, parameters={"N": 2}).configure({"N": 4, "local_size_y": 2})
    assert (shader.local_size, shader.defines) == ((4, 2, 1), {})


@pytest.mark.parametrize("strategy", ["grid", "random"])
@pytest.mark.parametrize("keys", [("ROUNDS", "local_size_x"), ("local_size_x", "ROUNDS")])
def test_a_where_that_leaves_few_of_a_million_points(strategy, keys):
    shader, args = chain()
    space = dict.fromkeys(keys, range(1, 1001))
    where = "ROUNDS == 1000 and 64 % local_size_x == 0"
    with with_little_work():
        swept = wb.sweep(shader, space, args, 4096, where=where, budget=2, strategy=strategy)
    assert list(swept.frame["ROUNDS"]) == [1000, 1000]


@pytest.mark.parametrize(
    ("unit", "mib", "said"),
    [(b" ", 4096, "over the limit"), (b"[],", 12, "over the limit"), (b"[", 1, "nested")],
)
def test_kept_work_that_inflates_is_refused(tmp_path, unit, mib, said):
    shutil.copytree(ROOT / "tests/data/explorer-1/kept", tmp_path, dirs_exist_ok=True)
    (attempt,) = tmp_path.rglob("attempt-2.json.gz")
    attempt.write_bytes(gzip.compress(unit * ((1 << 20) // len(unit))) * mib)
    shelf = Shelf(tmp_path, "chain", str(tmp_path.parent / "chain.comp"), None, "")
    (kept,), _ = shelf.offers()
    _, attempts, (fault,) = shelf.take(kept)
    shelf.close()
    assert list(attempts) == [1, 3] and said in fault


@pytest.mark.parametrize(
    ("dtype", "said"),
    [("|S0", "holds no numbers"), ("<f4", "allocate|read all"), (None, "archive")],
)
def test_a_job_s_array_file_that_declares_too_much_is_refused(tmp_path, dtype, said):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": (2**33,)}
        write_array_header_1_0(file, header) if dtype else file.write(b"PK\3\4 and no more")
    table = ArrayTable(file="a.npy", dtype="float32")
    with pytest.raises(wb.ArgumentError, match=said):
        job_values.array(table, 0, job_values.Sizes({}, {}), tmp_path.joinpath)
