import threading

import pytest

import workbench as wb
from tests.support import command, python, write
from workbench import keys
from workbench.settings import backends


def test_the_table_and_the_constants():
    frame = wb.options()
    assert list(frame.columns) == [
        "backend",
        "key",
        "type",
        "value",
        "default",
        "when",
        "description",
    ]
    declared = {name for each in backends.built_in() for name in (each.name, *each.options)}
    assert declared == {value for name, value in vars(keys).items() if name.isupper()}


@pytest.mark.parametrize(
    ("backend", "key", "value", "error", "said"),
    [
        ("vulcan", "device", "", wb.UnknownBackendError, "Did you mean 'vulkan'"),
        ("profiler", "min_sample", 1, wb.UnknownOptionError, "Did you mean 'min_samples'"),
        ("profiler", "min_samples", True, wb.OptionTypeError, "int, not bool"),
        ("profiler", "poison", 1, wb.OptionTypeError, "bool, not int"),
        ("profiler", "min_samples", 0, wb.OptionRangeError, "between 1"),
        ("profiler", "max_time_s", float("nan"), wb.OptionRangeError, "between"),
        ("profiler", "mode", "hot", wb.OptionRangeError, "'warm', 'cold'"),
    ],
)
def test_a_batch_with_a_fault_changes_nothing(backend, key, value, error, said):
    with pytest.raises(error, match=said):
        wb.set_options({"compiler": {"optimize": "size"}, backend: {key: value}})
    assert wb.get_option(keys.COMPILER, keys.OPTIMIZE) == "performance"


def test_a_backend_of_one_s_own_hears_changes_and_can_refuse_a_batch(saxpy, args):
    class Fan(wb.Backend):
        heard = ()

        def set_option(self, context, values):
            if values["speed"] == 13:
                raise wb.OptionError("Not that one.")
            self.heard += ((context.source, values["speed"]),)
            super().set_option(context, values)

    fan = wb.register_backend(
        Fan("fan", [wb.Option("speed", int, 1, "Speed.", minimum=0)]), replace=True
    )
    wb.set_option("fan", "speed", 2)
    with wb.option_context(fan={"speed": 3}):
        assert saxpy.profile(args, size=1).options["fan.speed"] == 3
    assert fan.heard == (("code", 2), ("with", 3), ("with", 2))
    with pytest.raises(wb.OptionError, match="Not that"):
        wb.set_options({"compiler.optimize": "size", "fan.speed": 13})
    assert wb.get_option("compiler", "optimize") == "performance"


def test_a_with_block_holds_for_its_thread_and_its_duration(saxpy, args):
    seen = []
    with wb.option_context(keys.PROFILER, keys.MAX_SAMPLES, 4):
        assert len(saxpy.profile(args, size=1).samples_us) == 4
        other = threading.Thread(
            target=lambda: seen.append(wb.get_option("profiler", "max_samples"))
        )
        other.start()
        other.join()
        wb.set_option("profiler", "max_samples", 5)
        assert len(saxpy.profile(args, size=1).samples_us) == 5
    assert seen == [wb.get_option("profiler", "max_samples")] == [2000]


def test_the_order_of_sources(tmp_path):
    (tmp_path / "workbench.toml").write_text("[profiler]\nbatch = 1\nflush_mb = 1\nmin_samples = 1")
    environment = {"WORKBENCH_PROFILER_FLUSH_MB": 2, "WORKBENCH_PROFILER_MIN_SAMPLES": 2}
    said = command("-o", "profiler.min_samples=3", "options", env=environment, cwd=tmp_path).stdout
    values = {
        words[1]: words[3]
        for words in map(str.split, said.splitlines())
        if words[:1] == ["profiler"]
    }
    assert [values[key] for key in ("batch", "flush_mb", "min_samples")] == ["1", "2", "3"]
    code = "import workbench as wb; wb.set_option('profiler', 'flush_mb', 4); print(wb.get_option('profiler', 'flush_mb'))"
    assert python(code, env=environment, cwd=tmp_path) == "4"


def test_a_fault_in_a_source_names_it(tmp_path):
    said = command("options", env={"WORKBENCH_VULKAN_VALIDATION": "maybe"})
    assert said.returncode == 2
    assert "WORKBENCH_VULKAN_VALIDATION takes bool" in said.stdout
    (tmp_path / "workbench.toml").write_text("[profilr]\nbatch = 1")
    assert "Did you mean 'profiler'" in command("options", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "text", ["max_time_s = 2", '"profiler.mode" = "cold"', "[timing]\nmax_time_s = 2"]
)
def test_an_options_file_whose_keys_would_be_dropped(tmp_path, text):
    write(tmp_path, {"workbench.toml": text})
    code = "import workbench as wb\ntry: wb.compile('')\nexcept wb.OptionError: print('refused')"
    assert python(code, cwd=tmp_path) == "refused"


def test_a_table_for_a_backend_that_registers_later(tmp_path):
    write(tmp_path, {"workbench.toml": "[fan]\nspeed = 2"})
    code = """
    import warnings, workbench as wb
    with warnings.catch_warnings(record=True) as heard:
        wb.options()
    wb.register_backend(wb.Backend("fan", [wb.Option("speed", int, 1, "Speed.")]))
    print("[fan]" in str(heard[0].message), wb.get_option("fan", "speed"))
    """
    assert python(code, cwd=tmp_path) == "True 2"
    done = command("options", cwd=tmp_path)
    assert (done.returncode, "[fan]" in done.stdout) == (2, True)
