"""Choosing ports for the dashboard and the API, and seeing whether they answer."""

import errno
import socket
import urllib.request

from oddwell.errors import InputError, OddwellError

PORTS_TRIED = 100
LOOPBACK_OF_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def choose(host: str, asked: int | None, first: int, reserved: int | None = None) -> int:
    """The port that was asked for, or without one the next free from `first`."""
    if asked and _is_free(host, asked):
        return asked
    if asked:
        raise InputError(f"Port {asked} is in use. Stop the program that has it, or name another.")
    for port in range(first, first + PORTS_TRIED):
        if port != reserved and _is_free(host, port):
            return port
    raise InputError(f"Ports {first} to {port} are all in use. Name another.")


def url(host: str, port: int) -> str:
    host = LOOPBACK_OF_WILDCARD.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listens(host: str, port: int) -> bool:
    try:
        with socket.create_connection((LOOPBACK_OF_WILDCARD.get(host, host), port), timeout=1):
            return True
    except OSError:
        return False


def fetch(address: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(address, timeout=20).close()
    except OSError as error:
        raise OddwellError(f"{address} is not healthy: {getattr(error, 'reason', error)}") from None


def _is_free(host: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family):
            return True
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return False
        raise InputError(f"Oddwell cannot listen on {host}: {error.strerror}.") from None
