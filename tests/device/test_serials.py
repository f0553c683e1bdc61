"""A phone's serial may hold anything, and reaches adb as one argument."""

import json
import os

import pytest

from tests.support import command, write
from workbench.device.addresses import address_in

WIRELESS = "adb-0a1b2c3d-AbCdEf (2)._adb-tls-connect._tcp"
# Runs the command on this machine, but only if it was given the whole serial.
ADB = """#!/bin/sh
serial=$(cat "$(dirname "$0")/serial")
[ "$1" = devices ] && exec printf 'List of devices attached\\n%s\\tdevice\\n\\n' "$serial"
[ "$1 $2 $3 $4" = "-s $serial shell -T" ] && [ $# = 5 ] && exec sh -c "$5"
"""


@pytest.mark.parametrize("serial", [WIRELESS, "Zoë's, at home; $(touch ran) a/b"])
def test_a_serial_stays_text(serial, tmp_path, monkeypatch):
    write(
        tmp_path,
        {"bin/adb": ADB, "bin/serial": serial, "j.toml": 'operator = "saxpy"\nsizes.n = 64'},
    )
    (tmp_path / "bin/adb").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    address = f"adb://{serial.replace('/', '%2F')}"
    assert address in command("devices", "adb://").stdout
    done = command("profile", "j.toml", "-o", f"vulkan.device={address}/cpu", "--report", "r.json")
    assert done.returncode == 0, done.stdout
    label = json.loads((tmp_path / "r.json").read_text())["results"][0]["provenance"][0]["device"]
    assert f" at {address}" in label
    assert address_in(label).host == serial
    refused = command("inspect", "saxpy", "-t", address).stdout
    assert address in refused and "could not reach" not in refused.lower()
    assert not (tmp_path / "ran").exists()
