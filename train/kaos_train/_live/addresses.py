"""The address at which the server listens, the links to it, and their QR codes."""

import io
import ipaddress
import os
import socket
from urllib.parse import urlsplit

import psutil
import segno

from kaos_env._base import short_repr

_LOOPBACK = "127.0.0.1"


class Listener:
    """A listening socket, and the names by which a browser may reach it.

    Attributes:
        socket: The socket, which already accepts connections.
        port: Its port.
        is_loopback: Whether only this computer can connect.
        origin: The start of every link, such as `http://127.0.0.1:8000`.
    """

    def __init__(self, host: str, port: int) -> None:
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self.socket = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else "there is no such address"
            raise ValueError(
                f"cannot listen on {short_repr(host)}, port {port}: {cause}. "
                "Give one of this computer's addresses as --host, and a free --port"
            ) from None
        # asyncio leaves Nagle's algorithm on for this socket, which would delay small messages.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, self.port = self.socket.getsockname()[:2]
        self.is_loopback = ipaddress.ip_address(bound).is_loopback
        self._names = {"localhost", _LOOPBACK, "::1", host.lower(), bound}
        if ipaddress.ip_address(bound).is_unspecified:
            own, name = _own_addresses(family), socket.gethostname().lower()
            self._names |= {*own, name, f"{name}.local"}
            host = own[0]
        self.origin = f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def refusal(self, host: str, origin: str | None) -> str:
        """Return why a request with these `Host` and `Origin` headers is refused, or else "".

        The host stops a web site that points its own name at this computer. Its port is free, so
        that a forwarded port works. The origin stops requests that another site's page makes.
        """
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            name = None
        if name not in self._names or "@" in host:
            return "This server does not answer to that host name. Use the link that it printed."
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return "This server answers only requests from its own page."
        return ""


def _own_addresses(family: int) -> list[str]:
    """Return this computer's addresses, starting with the likeliest one on a local network."""

    def rank(address: str) -> tuple[bool, ...]:
        ip, is_home = ipaddress.ip_address(address), address.startswith("192.168.")
        # Container networks usually start with 172.
        return ip.is_loopback, ip.is_link_local, address.startswith("172."), not is_home

    down = {name for name, stats in psutil.net_if_stats().items() if not stats.isup}
    found = (a for name, each in psutil.net_if_addrs().items() if name not in down for a in each)
    return sorted([*(a.address for a in found if a.family == family), _LOOPBACK], key=rank)


def qr_text(link: str) -> str:
    """Return a link's QR code as lines of block characters, for a terminal."""
    text = io.StringIO()
    segno.make_qr(link).terminal(text, border=2, compact=True)
    return text.getvalue()


def qr_image(link: str) -> str:
    """Return a link's QR code as the `data:` URL of an SVG image."""
    return segno.make_qr(link).svg_data_uri(light="white")
