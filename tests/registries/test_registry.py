import subprocess
import sys

import pytest

import workbench as wb
from tests.support import glsl, python, source


def sized(n):
    return f"layout(local_size_x = {n}) in; void main() {{}}"


def library(folder, **sizes):
    folder.mkdir(exist_ok=True, parents=True)
    for name, size in sizes.items():
        (folder / f"{name}.comp").write_text(source(sized(size)))
    return folder


@pytest.mark.quick
def test_names_clash_unless_replaced():
    registry = wb.Registry()
    registry.register(glsl(sized(1)), "blur")
    registry.register(glsl(sized(1)), "blur")
    with pytest.raises(wb.RegistryError, match="replace=True"):
        registry.register(glsl(sized(2)), "blur")
    registry.register(glsl(sized(2)), "blur", replace=True)
    assert registry["blur"].local_size[0] == 2
    assert "blur" not in wb.registry
    with pytest.raises(wb.RegistryError, match="Did you mean 'blur'"):
        registry["blurr"]


@pytest.mark.quick
def test_libraries_load_reload_and_unload(tmp_path):
    registry = wb.Registry()
    first = registry.load_library(library(tmp_path / "first", blur=1, edge=2))
    second = library(tmp_path / "second", blur=3, sharp=4)
    with pytest.raises(wb.RegistryError, match="first/blur"):
        registry.load_library(second)
    assert list(registry) == ["blur", "edge"]
    registry.load_library(second, replace=True)
    assert [registry[name].local_size[0] for name in ("blur", "first/blur", "second/blur")] == [
        3,
        1,
        3,
    ]
    (library(first.path, blur=5, new=6) / "edge.comp").unlink()
    assert first.reload().names == ["blur", "new"]
    assert registry["blur"].local_size[0] == 3
    registry.unload_library("second")
    assert registry["blur"].local_size[0] == 5
    assert list(registry.frame["name"]) == ["blur", "new"]


@pytest.mark.quick
def test_a_broken_shader_spoils_only_itself(tmp_path):
    results = wb.Registry().load_library(library(tmp_path, good=1, bad="oops")).compile()
    assert isinstance(results["good"], wb.Shader)
    assert isinstance(results["bad"], wb.CompileError)


def test_an_installed_package_registers_itself(tmp_path):
    project = tmp_path / "project"
    (library(project / "kernels_for_tests", theirs=7) / "__init__.py").touch()
    (project / "pyproject.toml").write_text("""
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
    [project]
    name = "kernels-for-tests"
    version = "1"
    [project.entry-points."shader_workbench.libraries"]
    extra = "kernels_for_tests"
    broken = "kernels_for_tests:nothing"
    """)
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        project,
    ]
    subprocess.run(install, check=True)
    code = "import workbench as wb; print(wb.registry['extra/theirs'].local_size, 'saxpy' in wb.registry)"
    assert python(code, env={"PYTHONPATH": tmp_path / "site"}) == "(7, 1, 1) True"
