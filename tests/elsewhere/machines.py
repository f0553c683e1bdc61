"""A board behind OpenSSH's server, and a phone behind adbd. Both are this machine."""

import itertools
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.elsewhere.cable import Cable
from tests.elsewhere.enclosure import USER_ID
from tests.elsewhere.parts import ADB, SSH
from tests.support import until
from workbench.toolchain import search

_ENCLOSURE = Path(__file__).with_name("enclosure.py")
_numbers = itertools.count(1)


class Machine(NamedTuple):
    address: str
    environment: dict[str, str]
    """What the workstation needs to reach it."""
    server: subprocess.Popen
    home: Path
    cable: Cable | None = None

    def agents(self):
        """The agents that run there, whoever their parent is by now."""
        running = psutil.process_iter(["cmdline", "environ"])
        own = (p for p in running if (p.info["environ"] or {}).get("HOME") == str(self.home))
        return [
            p
            for p in own
            if any(re.search(r"/workbench-agent\.\w+$", w) for w in p.info["cmdline"] or ())
        ]


def own_vulkan():
    """The variables with which another process finds the Vulkan that the workbench does."""
    lavapipe, layers = search.private_lavapipe(), search.validation_layer_dirs()
    folders = [Path(search.loaders()[0]).parent, *(each.parents[2] / "lib" for each in layers[:1])]
    variables = {key: value for key, value in os.environ.items() if key.startswith("VK_")}
    variables["LD_LIBRARY_PATH"] = ":".join(
        [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    ).rstrip(":")
    variables |= {"VK_DRIVER_FILES": str(lavapipe)} if lavapipe else {}
    return variables | ({"VK_LAYER_PATH": str(layers[0])} if layers else {})


def can_enclose():
    return subprocess.run(_enclosed({}, True, "true"), capture_output=True).returncode == 0


def _enclosed(mounts, offline, *command):
    settings = {
        "mounts": {target: str(each) for target, each in mounts.items()},
        "offline": offline,
    }
    return [sys.executable, "-I", _ENCLOSURE, json.dumps(settings), *command]


def _accounts(folder):
    home = folder / "home"
    home.mkdir(parents=True)
    (folder / "passwd").write_text(f"pi:x:{USER_ID}:{USER_ID}::{home}:/bin/sh\n")
    return home, {"/etc/passwd": folder / "passwd"}


@contextmanager
def _serving(command, folder, environment):
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        yield server
    finally:
        for each in [*psutil.Process(server.pid).children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        server.wait()


@contextmanager
def board(folder, variables=None, mounts=None, settings=""):
    """`variables` are those of a login there, and `settings` more lines of sshd's configuration."""
    home, accounts = _accounts(folder)
    for key in ("host_key", "key"):
        subprocess.run(
            [*SSH.program("ssh-keygen"), "-qted25519", "-N", "", "-f", folder / key], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
        cable = Cable(port)  # Now, so that it cannot get that port for itself.
    variables = (own_vulkan() if variables is None else variables) | {"TMPDIR": str(home)}
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host_key
        AuthorizedKeysFile {folder}/key.pub
        AuthenticationMethods publickey
        StrictModes no
        PidFile none
        SetEnv {" ".join(f'"{key}={value}"' for key, value in variables.items())}
        {settings}
    """)
    name = f"board{next(_numbers)}"
    (folder / "known_hosts").write_text(f"{name} {(folder / 'host_key.pub').read_text()}")
    (folder / "ssh_config").write_text(f"""
        Host {name}
        HostName 127.0.0.1
        Port {cable.port}
        HostKeyAlias {name}
        IdentityFile {folder}/key
        IdentityAgent none
        UserKnownHostsFile {folder}/known_hosts
        Host * !{name}
        ProxyCommand false
    """)
    ssh = shlex.join([*SSH.program("ssh"), "-F", str(folder / "ssh_config")])
    sshd = [*SSH.program("sshd"), "-Der", "-f", folder / "sshd_config"]
    with _serving(_enclosed(accounts | (mounts or {}), False, *sshd), folder, {}) as server:
        log = folder / "server.log"
        until(lambda: "listening" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        try:
            yield Machine(f"ssh://pi@{name}", {"WORKBENCH_SSH": ssh}, server, home, cable)
        finally:
            cable.close()


@contextmanager
def phone(folder):
    """adbd and adb's server share a network of their own. Clients reach that through a file."""
    home, accounts = _accounts(folder)
    adb, listener = folder / "bin" / "adb", f"localfilesystem:{folder}/adb.socket"
    adb.parent.mkdir()
    adb.write_text(
        f'#!/bin/sh\nHOME={home} exec {shlex.join(ADB.program("adb"))} -L {listener} "$@"\n'
    )
    adb.chmod(0o755)
    # Or the server would look for real phones on USB, and on the network.
    quiet = {"ADB_USB": "0", "ADB_MDNS": "0", "ADB_EMU": "0"}
    both = f"{shlex.join(ADB.program('adbd'))} & exec {adb} server nodaemon"
    environment = own_vulkan() | quiet | {"TMPDIR": str(home), "PATH": os.defpath}
    with _serving(_enclosed(accounts, True, "sh", "-c", both), folder, environment) as server:
        until((folder / "adb.socket").exists)
        serial = "127.0.0.1:5555"

        def is_connected():
            subprocess.run([adb, "connect", serial], env=quiet, capture_output=True)
            return not subprocess.run([adb, "get-state"], env=quiet, capture_output=True).returncode

        until(is_connected)
        path = {"PATH": f"{adb.parent}:{os.environ['PATH']}"}
        yield Machine(f"adb://{serial}", quiet | path, server, home)
