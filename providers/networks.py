"""Which IP addresses belong to the public internet."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_network

from posthouse.wire.settings import Network

IpAddress = IPv4Address | IPv6Address

# Spelled out because `is_global` differs between patch releases of Python, and counts multicast as global.
_SPECIAL = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",  # this host
        "10.0.0.0/8",
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",
        "168.63.129.16/32",  # Azure's host services
        "169.254.0.0/16",  # link-local, where clouds serve metadata
        "172.16.0.0/12",
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
        "2001::/23",  # protocol assignments, Teredo among them
        "2001:db8::/32",  # documentation
        "3fff::/20",  # documentation
    )
]
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: IpAddress) -> bool:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    if isinstance(address, IPv6Address):
        carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if carried is not None:
            return is_public(carried)
        if address not in _GLOBAL_UNICAST:
            return False
    return not any(address in network for network in _SPECIAL)


def may_dial(address: IpAddress, allowed: Iterable[Network]) -> bool:
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return is_public(address) or any(address in network for network in allowed)
