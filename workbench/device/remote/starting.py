"""Getting the agent to run on a machine that has only a shell. One connection does it all."""

import math

from workbench.device.addresses import RemoteAddress
from workbench.device.remote.building import Machine, built_agent
from workbench.device.remote.connection import ENDED, Connection, SilenceError
from workbench.errors import SetupError, UnreachableError
from workbench.text import printable

_GREETING = "workbench-machine "
_MOST_NOISE_BYTES = 1 << 16
_LOGIN_TIMEOUTS = 3
"""Logging in may take this many times as long as a silence."""

# The agent is copied anew each time and deletes itself, so nothing stale or foreign is ever run.
_SCRIPT = f"""
system=$(uname -s); [ -e /system/bin/linker64 ] || [ -e /system/bin/linker ] && system=Android;
echo; echo {_GREETING}$system $(uname -m);
read size patience || exit;
for folder in "$TMPDIR" /data/local/tmp /tmp "$HOME"; do
    [ -d "$folder" ] && agent=$(mktemp "$folder/workbench-agent.XXXXXX" 2>/dev/null) || continue;
    chmod 700 "$agent"; [ -x "$agent" ] && break;
    rm -f "$agent"; agent=;
done;
[ -n "$agent" ] || {{ echo No folder can hold a program. Set TMPDIR to one. >&2; exit 1; }};
tidy() {{ rm -f "$agent"; }}; trap tidy EXIT HUP PIPE TERM;
head -c $size > "$agent" && "$agent" $patience;
echo {ENDED} $? >&2
"""


def start_agent(address: RemoteAddress, silence_s: float) -> Connection:
    """A connection on which the agent has given its first heartbeat."""
    connection = Connection(address, " ".join(_SCRIPT.split()))
    login_s = _LOGIN_TIMEOUTS * silence_s
    try:
        machine = _greeting(connection, login_s)
    except EOFError:
        said = connection.last_words()[1]
        raise UnreachableError(
            f"Could not reach {address}.{_advice(address, said)}{said}"
        ) from None
    except SilenceError:
        raise UnreachableError(
            f"Could not reach {address}: no answer came in {login_s:g} s. Check its cable or "
            "network, or raise the option vulkan.link_timeout_s."
        ) from None
    agent = built_agent(machine)
    # The agent waits longer than the workstation, which can then say what happened.
    connection.write(f"{len(agent)} {math.ceil(2 * silence_s)}\n".encode() + agent)
    try:
        if not any(connection.read(4, login_s)):
            return connection
    except SilenceError:
        raise UnreachableError(f"{address} fell silent while the agent was copied.") from None
    except EOFError:
        pass
    ending, said = connection.last_words()
    if ending is None:
        raise UnreachableError(f"The agent could not be started on {address}.{said}")
    raise SetupError(
        f"The agent did not start on {address} ({ending}). It needs a 64-bit system: Android 9 "
        f"or Linux with glibc 2.27, or later.{said}"
    )


def _greeting(connection: Connection, silence_s: float) -> Machine:
    """Read the line that says what the machine is, passing over what a login prints before it."""
    line = bytearray()
    for _ in range(_MOST_NOISE_BYTES):
        line += connection.read(1, silence_s)
        if line.endswith(b"\n"):
            text = printable(line.decode(errors="replace"))
            if text.startswith(_GREETING):
                system, _space, processor = text.removeprefix(_GREETING).partition(" ")
                return Machine(system[:40], processor[:40])
            line.clear()
    raise UnreachableError(f"{connection.address} prints without end, and does not run commands.")


def _advice(address: RemoteAddress, said: str) -> str:
    if address.scheme == "adb":
        return " `adb devices` must list it as a device."
    if "Permission denied" in said or "Host key verification" in said:
        return f" `ssh {address.of_device(0)} true` must succeed without asking anything."
    return ""
