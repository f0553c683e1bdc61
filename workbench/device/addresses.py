"""The addresses of devices on other machines."""

import re
from typing import NamedTuple

from workbench.errors import ArgumentError

# ssh may hand a name on to a ProxyCommand's shell, so none holds what a shell would act on.
_WORD = r"\w[\w.+-]*"
_IPV6 = r"\[(?P<ipv6>[0-9a-f:.]+(?:%\w+)?)\]"
_WHICH = r"(?:/(?P<which>[\w ().,+-]*))?"
_SSH = re.compile(
    rf"(?:(?P<user>\w[\w.+@-]*)@)?(?:(?P<host>{_WORD})|{_IPV6})(?::(?P<port>\d{{1,5}}))?{_WHICH}",
    re.ASCII | re.IGNORECASE,
)
# A serial is whatever the phone or mDNS chose. adb gets it as one argument, and no shell sees it.
_ADB = re.compile(rf"(?P<host>(?:[^-\s/\x00-\x1f\x7f][^/\x00-\x1f\x7f]*)?){_WHICH}", re.ASCII)
_SLASH = "%2F"
"""How a slash in a serial is written, since a plain one starts the choice of device."""
_RULES = {
    "ssh": " Its names take letters, digits and '._+-'. Anything else can go into a Host entry of "
    "ssh's configuration.",
    "adb": f" The serial is the one that `adb devices` lists, with {_SLASH} for a slash.",
}
FORMS = "ssh://[user@]host[:port] or adb://[serial]"
_LABEL = re.compile(r"(?P<model>.*) at (?P<address>(ssh|adb)://.*)")


class RemoteAddress(NamedTuple):
    scheme: str
    host: str
    """For adb a serial, or nothing for the only phone."""
    user: str = ""
    port: int | None = None
    which: str = ""
    """Chooses among the machine's devices, as `device` does among local ones."""

    def of_device(self, index: int) -> "RemoteAddress":
        """The one spelling that results use for the machine's device with this index."""
        return self._replace(which=str(index or ""))

    def __str__(self) -> str:
        host = f"[{self.host}]" if self.scheme == "ssh" and ":" in self.host else self.host
        host = host.replace("/", _SLASH)
        user = f"{self.user}@" if self.user else ""
        port = f":{self.port}" if self.port else ""
        which = f"/{self.which}" if self.which else ""
        return f"{self.scheme}://{user}{host}{port}{which}"


def address_in(text: str) -> RemoteAddress | None:
    """Parse an address, or a result's name for a device. None if the text is neither."""
    label = _LABEL.fullmatch(text)
    scheme, separator, rest = (label["address"] if label else text).strip().partition("://")
    if not separator:
        return None
    scheme = scheme.lower()
    found = {"ssh": _SSH, "adb": _ADB}[scheme].fullmatch(rest) if scheme in ("ssh", "adb") else None
    parts = found.groupdict("") if found else {}
    port = int(parts["port"]) if parts.get("port") else None
    if not found or not (port is None or 0 < port < 65536):
        raise ArgumentError(
            f"{text!r} is not the address of a device. Write {FORMS}.{_RULES.get(scheme, '')}"
        )
    host = parts["host"].replace(_SLASH, "/") or parts.get("ipv6", "")
    which = parts["which"].strip().lower()
    return RemoteAddress(scheme, host, parts.get("user", ""), port, "" if which == "0" else which)


def without_address(label: str) -> str:
    """The model of device that a label names, wherever that device is."""
    return found["model"] if (found := _LABEL.fullmatch(label)) else label


def is_remote(label: str) -> bool:
    return bool(_LABEL.fullmatch(label))
