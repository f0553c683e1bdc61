"""Real JupyterLab, in Chromium."""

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
from tests.support import CHAIN, ROOT, need, slow, source

CELL = f"""
import numpy as np, workbench as wb
shader = wb.compile({source(CHAIN)!r}, name="chain").specialize(local_size=64)
wb.explore(shader, {{"result": np.zeros(4096), "half_": 0.5}}, size=4096, expect={{"result": 2}})
"""


@contextmanager
def jupyter_lab(folder, notebook, **page_settings):
    """A page with `notebook` open, served by `workbench lab` on a free local port."""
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
        f"JUPYTER_{name}_DIR": str(private / name) for name in ("RUNTIME", "CONFIG")
    }
    command = [sys.executable, "-m", "workbench", "lab", "--folder", folder, *flags]
    log = folder / "lab.log"
    with log.open("w") as said, subprocess.Popen(command, env=environment, stderr=said) as server:
        try:
            deadline = time.monotonic() + 90
            while not (address := re.search(r"http://127.0.0.1:[1-9]\d*", log.read_text())):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=browser_path).new_page(
                    **page_settings
                )
                page.set_default_timeout(90_000)
                expect.set_options(timeout=90_000)
                page.goto(f"{address[0]}/lab/tree/{notebook}?token={token}")
                page.get_by_text(re.compile(r"\| Idle")).wait_for()
                yield page
        finally:
            server.terminate()


@contextmanager
def running(cell, folder):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)], metadata=kernel)
    nbformat.write(notebook, folder / "try.ipynb")
    with jupyter_lab(folder, "try.ipynb") as page:
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page


@slow
def test_from_a_capture_s_ranking_to_the_explorer(tmp_path, radv):
    path = str(ROOT / "tests/data/capture-1.wbc")
    with running(f"import workbench as wb\nwb.browse(wb.Capture({path!r}))", tmp_path) as page:
        shaders = page.get_by_label("Shader", exact=True)
        shaders.select_option(label=shaders.locator("option", has_text="plain").text_content())
        expect(page.get_by_text("Dispatch 0 of plain")).to_be_visible()
        page.get_by_role("button", name="Explore", exact=True).click()
        expect(page.locator(".jupyter-widgets .wb-headline").last).to_contain_text("registers on")


@slow
def test_annotated_source_reads_from_the_left(tmp_path, radv):
    with running('import workbench as wb\nwb.annotate(wb.registry["saxpy"])', tmp_path) as page:
        expect(page.locator("td.wb-code").first).to_have_css("text-align", "left")


def test_change_break_mend_and_export(tmp_path, radv):
    with running(CELL, tmp_path) as page:
        headline, error = page.locator(".jupyter-widgets .wb-headline"), page.locator(".wb-error")
        expect(headline).to_contain_text("registers on")
        before = headline.inner_text()

        page.get_by_label("ROUNDS").fill("20000")
        page.get_by_label("ROUNDS").press("Enter")
        expect(page.get_by_text("▼ slower")).to_be_visible()
        assert headline.inner_text().split()[0] != before.split()[0]

        page.locator(".wb-tabs").get_by_text("Source", exact=True).click()
        editor = page.locator(".wb-editor textarea")
        good = editor.input_value()
        editor.fill(good.replace("1.0;", "oops;"))
        expect(error).to_contain_text("'oops' : undeclared identifier")
        expect(page.get_by_text("▼ slower")).to_be_visible()

        editor.fill(good)
        expect(error).to_have_count(0)
        expect(page.get_by_text("Up to date.")).to_be_visible()

        page.get_by_role("button", name="Export report").click()
        expect(page.get_by_text("chain-report.html").last).to_contain_text("Wrote")
        page.goto((tmp_path / "chain-report.html").as_uri())
        expect(page.locator("header")).to_contain_text("ROUNDS=20000")
