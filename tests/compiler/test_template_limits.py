"""A template past a stated limit is refused with little work; a large legal one compiles."""

import pytest

import workbench as wb
from tests.limits import refused_quickly
from tests.support import source, write

pytestmark = pytest.mark.quick

HEAD = "t:\n  parameter_names_with_default_values: {V: 1}\n  shader_variants: [{NAME: t}]\n"


AXES = HEAD + "  generate_variant_forall:\n"


ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(10)
)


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


@pytest.mark.parametrize("blank", ["\n", "  \n"])
def test_a_template_of_many_blank_lines(blank):
    template = source("layout(local_size_x = ${N}) in; void main() {}") + blank * 60_000 + "// end"
    shader = wb.compile(template, parameters={"N": 2}).configure({"N": 4, "local_size_y": 2})
    assert (shader.local_size, shader.defines) == ((4, 2, 1), {})
