import errno
import ipaddress
import socket

from opsconsole.launcher import LaunchError

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def reserve(host: str, port: int) -> socket.socket:
    """Hold the port until the web server starts. Granian would silently share it with another granian."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise LaunchError(f"Port {port} is in use. Choose another with --port.") from error
        raise LaunchError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
