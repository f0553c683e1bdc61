"""Real JupyterLab, in Chromium, as on a laptop: 1280 pixels wide, with the file browser open."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from playwright.sync_api import expect, sync_playwright

from scripts.tools_for_tests import find_browser
from tests.support import CHAIN, ROOT, need, source, until, write

START = """
import numpy as np, workbench as wb
args = dict(result=np.zeros(4096), half_=0.5)
"""
EXPLORE = START + 'wb.explore("{}", args, size=4096, expect=dict(result=2))'
SOURCE = source(CHAIN).replace("_id = 0", " = 64")

# What a box hides of itself, or of which a part lies to the right of the notebook.
CUT_OFF = """() => {
    const edge = document.querySelector(".jp-Notebook").getBoundingClientRect().right;
    const parts = ".wb-scroll, .lm-TabBar-tab, .lm-TabBar-tabLabel, label, select, button";
    return [...document.querySelectorAll(`.wb-view :is(${parts})`)]
        .filter((each) => each.offsetWidth && each.checkVisibility())
        .filter((each) => each.scrollWidth > each.clientWidth + 1
            || each.getBoundingClientRect().right > edge)
        .map((each) => each.textContent.slice(0, 60));
}"""


# From the next key to the first time of its attempt on screen, and to the final one.
STOPWATCH = """() => {
    const heading = () => document.querySelector(".wb-view .wb-heading");
    const before = heading().innerText.match(/attempt \\d+/)[0];
    window.waited = new Promise((resolve) => document.addEventListener("keydown", (key) => {
        let first;
        const look = () => {
            const text = heading().innerText, waited = performance.now() - key.timeStamp;
            const isFinal = /attempt \\d+/.test(text) && !text.includes(before + " ");
            first ??= isFinal || text.startsWith("about") ? waited : undefined;
            if (isFinal) resolve([first, waited]); else requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


# The page stands still for longer than anywidget's deadline, each time that a widget's code loads.
STALL = """{
    const create = URL.createObjectURL;
    window.stalls = 0;
    URL.createObjectURL = (blob) => {
        if (blob.type === "text/javascript") {
            window.stalls += 1;
            for (const end = performance.now() + 2200; performance.now() < end; );
        }
        return create(blob);
    };
}"""

# A cell that keeps the kernel busy within `Lab.busy`. A restart has to kill it.
BUSY_CELL = """
import os, signal, time
if os.path.exists("hold"):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    open("held", "w").close()
while os.path.exists("hold"):
    time.sleep(0.05)
"""
ALL_HAVE_RUN = """() => [...jupyterapp.shell.currentWidget.model.cells]
    .every((cell) => cell.executionCount)"""
PATIENCE_S = 400


class Lab:
    def __init__(self, browser, address, token, folder):
        self._context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        self._context.set_default_timeout(PATIENCE_S * 1000)
        self._address, self._token = address, token
        self.folder, self.page, self._count = folder, None, 0

    def open(self, *cells, height=1400, hinder=None):
        """A new notebook in a new kernel, with its cells run. `hinder` is called before they run."""
        self._count += 1
        self.notebook = self.folder / f"try-{self._count}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [*map(nbformat.v4.new_code_cell, cells)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.notebook)
        self.reopen(height)
        if hinder is not None:
            hinder()
        self.do("notebook:run-all-cells")
        return self.page

    def reopen(self, height=1400):
        """The last notebook as it is saved, with no kernel left from before."""
        if self.page is not None:
            self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
            self.page.close()
        page = self.page = self._context.new_page()
        page.set_viewport_size({"width": 1280, "height": height})
        page.goto(f"{self._address}/lab/tree/{self.notebook.name}?reset&token={self._token}")
        self.idle()
        return page

    def reload(self):
        """The same notebook in a new page, on the same kernel."""
        self.page.goto(f"{self._address}/lab/tree/{self.notebook.name}?reset&token={self._token}")

    def reopen_tab(self):
        """Close the notebook and open it again, in the same page and on the same kernel."""
        self.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        expect(self.page.locator(".jp-Notebook")).to_have_count(0)
        self.do("docmanager:open", path=self.notebook.name)

    def stall(self):
        self.page.add_init_script(STALL)
        self.page.evaluate(f"() => {STALL}")

    def throttle(self, times):
        tools = self._context.new_cdp_session(self.page)
        tools.send("Emulation.setCPUThrottlingRate", {"rate": times})

    @contextmanager
    def busy(self, index):
        """Run that cell, which is `BUSY_CELL`, until the block ends."""
        hold, held = self.folder / "hold", self.folder / "held"
        self.page.wait_for_function(ALL_HAVE_RUN)
        hold.touch()
        try:
            self.run_cell(index)
            until(held.exists, PATIENCE_S)
            yield
        finally:
            hold.unlink()
            held.unlink(missing_ok=True)

    def idle(self):
        self.page.get_by_text(re.compile(r"\| Idle")).wait_for()

    def live(self, selector=""):
        return self.page.locator(f".wb-view {selector}".strip())

    def settled(self, attempt):
        ended = re.compile(f"attempt {attempt} .*Up to date")
        expect(self.live(".wb-heading")).to_contain_text(ended)

    def scripted(self, views=1):
        """Wait until the views' panes, which fill without a script, also answer to clicks."""
        expect(self.live("> .wb-script")).to_have_count(views)

    def kept_work(self, name):
        """The texts that kernels have kept for that shader."""
        return "".join(
            each.read_text() for each in self.folder.glob(f".workbench/{name}/*/work.json")
        )

    def do(self, command, **arguments):
        """Without waiting for it, since a cell may run for long."""
        self.page.evaluate(
            "([c, a]) => { jupyterapp.commands.execute(c, a) }", [command, arguments]
        )

    def run_cell(self, index):
        self.page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
        self.do("notebook:run-cell")

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.idle()

    def save(self):
        """Gives the outputs that the file then holds, as JSON."""
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        cells = nbformat.read(self.notebook, 4).cells
        return json.dumps([cell.outputs for cell in cells], ensure_ascii=False)

    def theme(self, name):
        self.do("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.locator(f"body[data-jp-theme-name='JupyterLab {name}']").wait_for(
            state="attached"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def tab(self, title, index=-1):
        self.page.locator(".wb-tabs").get_by_role("tab", name=title, exact=True).nth(index).click()

    def click(self, label):
        self.page.get_by_role("button", name=label, exact=True).locator("visible=true").last.click()

    def replace(self, old, new):
        """Select `old` in the editor, and type `new` over it."""
        self.page.get_by_role("textbox", name="Source", exact=True).focus()
        self.page.keyboard.press("Control+Home")
        self.page.keyboard.press("Control+f")
        self.page.keyboard.type(old)
        self.page.keyboard.press("Enter")
        self.page.keyboard.press("Escape")
        self.page.keyboard.type(new)

    def time_key(self, key):
        """Milliseconds from a key in the editor to a time on screen, and to the final time."""
        expect(self.page.locator(".wb-view .wb-status")).to_have_text("Up to date.")
        self.page.evaluate(STOPWATCH)
        self.page.keyboard.press(key)
        return self.page.evaluate("window.waited")

    def cut_off(self):
        return self.page.evaluate(CUT_OFF)


@contextmanager
def jupyter_lab(folder):
    """Served by `workbench lab` on a free local port."""
    browser_path, token, private = find_browser(), secrets.token_hex(), folder / ".jupyter"
    need(browser_path, "Chromium")
    flags = ["--no-browser", "--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    flags += [
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | {
        f"JUPYTER_{name}_DIR": str(private / name) for name in ("RUNTIME", "CONFIG", "DATA")
    }
    environment["PYTHONPATH"] = str(ROOT)  # The kernels start in another folder.
    quiet = "CONFIG/lab/user-settings/@jupyterlab/apputils-extension/notification"
    write(private, {f"{quiet}.jupyterlab-settings": '{"fetchNews": "false"}'})
    command = [sys.executable, "-m", "workbench", "lab", "--folder", folder, *flags]
    log = folder / "lab.log"
    with log.open("w") as said, subprocess.Popen(command, env=environment, stderr=said) as server:
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not (address := re.search(r"http://127.0.0.1:[1-9]\d*", log.read_text())):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            with sync_playwright() as playwright:
                expect.set_options(timeout=PATIENCE_S * 1000)
                browser = playwright.chromium.launch(executable_path=browser_path)
                yield Lab(browser, address[0], token, folder)
        finally:
            server.terminate()
