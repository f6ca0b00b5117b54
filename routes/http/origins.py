"""Which client address a connection or a request comes from."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from posthouse.wire.settings import Site


def is_trusted_proxy(address: IPv4Address | IPv6Address, site: Site) -> bool:
    return any(address in proxies for proxies in site.trusted_proxy)


def client_address(peer: str, forwarded_for: str, site: Site) -> str:
    """The nearest hop that is not a trusted proxy. One IPv6 customer has a whole /64."""
    origin = ""
    for hop in (peer, *reversed(forwarded_for.split(","))):
        try:
            address = ip_address(hop.strip())
        except ValueError:
            break
        address = getattr(address, "ipv4_mapped", None) or address
        origin = str(address if address.version == 4 else IPv6Network((int(address), 64), strict=False))
        if not is_trusted_proxy(address, site):
            break
    return origin
