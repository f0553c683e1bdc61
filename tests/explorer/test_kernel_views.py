"""The views in a real kernel: running a cell again, and the interrupt."""

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support import CHAIN, source, until

START = f"""
import threading, time, numpy as np, workbench as wb
wb.set_option("profiler", "max_time_s", 0.05)
shader = wb.compile({source(CHAIN)!r}).specialize(local_size=64)
args = {{"result": np.zeros(4096, "f4"), "half_": 0.5}}
def long_sweep():
    return wb.explore_sweep(shader, {{"ROUNDS": range(100, 5000)}}, args, 4096, sanitize=False)
"""


class Notebook:
    def __init__(self, manager, client):
        self.manager, self._client = manager, client

    def send(self, code, cell="other"):
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        message = self._client.session.msg("execute_request", content, metadata={"cellId": cell})
        self._client.shell_channel.send(message)
        self._last_id = message["header"]["msg_id"]

    def wait_until_idle(self):
        """A kernel replies to a cell before it has quite finished with it."""
        while True:
            message = self._client.get_iopub_msg(timeout=120)
            is_ours = message["parent_header"].get("msg_id") == self._last_id
            if is_ours and message["content"].get("execution_state") == "idle":
                return

    def reply(self):
        """The reply to the last cell. A kernel that starts slowly leaves others before it."""
        while True:
            message = self._client.get_shell_msg(timeout=120)
            if message["parent_header"].get("msg_id") == self._last_id:
                return message["content"]

    def run(self, code, cell="other"):
        self.send(code, cell)
        reply = self.reply()
        assert reply["status"] == "ok", reply


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    manager, client = start_new_kernel(cwd=tmp_path_factory.mktemp("kernel"))
    opened = Notebook(manager, client)
    opened.run(START)
    yield opened
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_running_a_cell_again_ends_its_views(notebook):
    notebook.run("old, kept = long_sweep(), wb.explore(shader, args, 4096)", "first")
    notebook.run("bystander = wb.browse()", "second")
    notebook.run("kept.controls['ROUNDS'].value = 77; kept.wait(views=False)")
    notebook.run("new = wb.explore(shader, args, 4096)", "first")
    notebook.run("""
rows = len(old.wait(120) or ())
assert rows < 4900 and not old.running
assert old.comm is None and kept.comm is None and bystander.comm is not None
assert new.resume() and new.wait(views=False) and new.shader.defines["ROUNDS"] == 77
""")


@pytest.mark.parametrize("busy_with", [None, "view.wait()", "time.sleep(600)"])
def test_the_interrupt_stops_a_sweep_and_marks_it(notebook, busy_with, tmp_path):
    """The kernel tells of its progress through files, since a further cell would wake it."""
    busy, stopped = tmp_path / "busy", tmp_path / "stopped"
    notebook.run("view = long_sweep()\nwhile not view.result: time.sleep(0.05)", "sweep")
    notebook.run(f"""
def tell():
    while view.running: time.sleep(0.05)
    open({str(stopped)!r}, "w").close()
threading.Thread(target=tell).start()
""")
    if busy_with:
        notebook.send(f"open({str(busy)!r}, 'w').close(); {busy_with}")
        until(busy.exists)
    else:
        notebook.wait_until_idle()
    notebook.manager.interrupt_kernel()
    if busy_with:
        assert notebook.reply()["ename"] == "KeyboardInterrupt"
    until(stopped.exists)
    notebook.run("""
result = view.wait(120)
assert not view.running and result.interrupted and view._progress.layout.display == "none"
assert "(interrupted)" in view._headline.value
""")


def test_a_progress_bar_makes_no_widget_and_erases_itself(notebook):
    notebook.run("""
from IPython.utils.capture import capture_output
from ipywidgets.widgets.widget import _instances
from tqdm import tqdm
before = set(_instances)
with tqdm(total=1), capture_output() as captured:
    wb.sweep(shader, {"ROUNDS": [100]}, args, 4096, sanitize=False)
first, *_, last = shown = [each.data for each in captured.outputs]
assert "[A" not in str(shown)
assert "0%" in first["text/plain"] and last == {} and set(_instances) <= before
""")
