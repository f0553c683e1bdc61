"""The user's own ssh and adb: commands that run a script on another machine."""

import os
import shutil
import subprocess

from workbench.device.addresses import RemoteAddress
from workbench.errors import SetupError, UnreachableError
from workbench.system.processes import run_captured, through_shell

_LISTING_S = 30.0
_WAYS_OUT = {
    "unauthorized": "Unlock it, and allow USB debugging.",
    "offline": "Plug it in again, or run `adb reconnect`.",
}


def command_for(address: RemoteAddress, script: str) -> list[str]:
    """The command that runs `script` at an address, whose names never become part of a script."""
    assert "'" not in script
    # The login shell may be fish or csh, which agree with sh on no more than this.
    there = f"sh -c '{script}'"
    if address.scheme == "adb":
        return [_program("adb"), "-s", address.host, "shell", "-T", there]
    port = ["-p", str(address.port)] if address.port else []
    destination = f"{address.user}@{address.host}" if address.user else address.host
    own = os.environ.get("WORKBENCH_SSH", "").strip()
    ssh = through_shell(own) if own else [_program("ssh")]
    return [*ssh, "-T", *port, "--", destination, there]


def _program(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise SetupError(f"A device at {name}:// needs the program {name}, which is not on PATH.")
    return path


def phones() -> dict[str, str | None]:
    """The serials that adb sees, each with why it cannot be used, if it cannot."""
    try:
        done = run_captured([_program("adb"), "devices"], timeout=_LISTING_S)
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"`adb devices` did not answer in {_LISTING_S:g} s.") from None
    if done.returncode:
        raise UnreachableError(f"`adb devices` failed: {done.stderr.strip()[-400:]}")
    states = dict(line.split("\t", 1) for line in done.stdout.splitlines() if "\t" in line)
    return {
        serial: None if state == "device" else f"adb says: {state}. {_WAYS_OUT.get(state, '')}"
        for serial, state in states.items()
    }


def with_serial(address: RemoteAddress) -> RemoteAddress:
    """`adb://` as the phone that it stands for now. Any other address stays as it is."""
    if address.host:
        return address
    serials = [os.environ["ANDROID_SERIAL"]] if os.environ.get("ANDROID_SERIAL") else list(phones())
    if not serials:
        raise UnreachableError("adb sees no device. Plug one in, with USB debugging switched on.")
    named = [address._replace(host=each, which="") for each in serials]
    if len(named) > 1:
        choices = " or ".join(repr(str(each)) for each in named)
        raise UnreachableError(f"adb sees several devices. Name one: {choices}.")
    return named[0]._replace(which=address.which)
