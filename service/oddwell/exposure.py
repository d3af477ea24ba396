"""Who may reach the dashboard and the API."""

import hmac
from ipaddress import ip_address

from oddwell.errors import InputError
from oddwell.settings import Settings

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
SHORTEST_TOKEN = 16


def check_exposure(settings: Settings, address: str) -> None:
    """Refuse to listen beyond this machine without a credential."""
    if settings.token and len(settings.token) < SHORTEST_TOKEN:
        raise InputError(f"ODDWELL_TOKEN must have at least {SHORTEST_TOKEN} characters.")
    if not settings.token and not _is_loopback(address):
        raise InputError(
            f"Listening on {address} opens Oddwell to other machines, so it needs a credential. "
            "Set ODDWELL_TOKEN to a long random string."
        )


def allowed_hosts(settings: Settings, address: str) -> list[str]:
    """The names that a Host header may hold. Any other may be a web page posing as the user."""
    own = [] if address in ("", "0.0.0.0", "::") else [address]
    return list(dict.fromkeys([*LOOPBACK_NAMES, *own, *settings.allowed_hosts]))


def is_token(settings: Settings, offered: str) -> bool:
    expected = (settings.token or "").encode()
    return bool(expected) and hmac.compare_digest(offered.encode(errors="replace"), expected)


def _is_loopback(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
