"""The addresses of a test cluster, which has one family of them."""

from typing import NamedTuple


class Addresses(NamedTuple):
    node: str
    pods: str
    services: str
    api_service: str


IPV4 = Addresses("10.244.0.1", "10.244.0.0/24", "10.96.0.0/24", "10.96.0.1")
IPV6 = Addresses("fd00:244::1", "fd00:244::/64", "fd00:96::/112", "fd00:96::1")


def with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
