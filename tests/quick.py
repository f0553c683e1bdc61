"""`pytest --quick`: the tests that need no Vulkan driver.

They have the mark `quick`, on the test or on its file. The mark `driver` takes one test of such a
file out again. In every run, with the option or without, a quick test cannot reach a driver.
"""

from contextlib import contextmanager

import pytest

from workbench.system.worker import Worker


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no driver")


def is_quick(item):
    return bool(item.get_closest_marker("quick")) and not item.get_closest_marker("driver")


def pytest_ignore_collect(collection_path, config):
    """A file without quick tests is not even imported."""
    is_test_file = collection_path.match("test_*.py")
    if config.getoption("quick") and is_test_file:
        return "mark.quick" not in collection_path.read_text() or None
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[each for each in items if not is_quick(each)])
        items[:] = filter(is_quick, items)


@contextmanager
def without_drivers():
    """A call to a driver fails the test, and the programs that it starts find no driver."""
    call = Worker.call

    def guarded(worker, *given, **named):
        if worker.role == "The Vulkan driver":
            pytest.fail("A quick test reached for a driver. Give it the mark `driver`.")
        return call(worker, *given, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "call", guarded)
        patch.setenv("VK_LOADER_DRIVERS_DISABLE", "*")
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if not is_quick(item):
        return (yield)
    with without_drivers():
        return (yield)


# Its fixtures too.
pytest_runtest_setup = pytest_runtest_call
