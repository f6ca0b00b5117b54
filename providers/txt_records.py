"""DNS TXT lookups."""

from typing import Annotated

import trio

from posthouse.wire.errors import Unavailable
from posthouse.wire.settings import Settings, about

LOOKUP_TIMEOUT_S = 5.0


class DnsSettings(Settings, frozen=True):
    dns_resolver: Annotated[
        str,
        about(
            "The resolver that merchants' domains are checked with, as IP, IPv4:port or [IPv6]:port; "
            "by default the system's.",
            pattern=r"^(|[0-9.]+(:[0-9]{1,5})?|[0-9a-fA-F:]+|\[[0-9a-fA-F:]+\]:[0-9]{1,5})$",
        ),
    ] = ""


class TxtRecords:
    def __init__(self, settings: DnsSettings) -> None:
        self._resolver = settings.dns_resolver
        self._threads = trio.CapacityLimiter(4)

    async def of(self, name: str) -> list[str]:
        """Empty if DNS says that there are none. Raises `Unavailable` if it does not say."""
        return await trio.to_thread.run_sync(self._look_up, name, limiter=self._threads, abandon_on_cancel=True)

    def _look_up(self, name: str) -> list[str]:
        import dns.exception  # Slow to import, and rarely needed.
        import dns.resolver

        try:
            resolver = dns.resolver.Resolver(configure=not self._resolver)
            if self._resolver:
                has_port = self._resolver.count(":") == 1 or "]" in self._resolver
                host, _, port = self._resolver.rpartition(":") if has_port else (self._resolver, "", "53")
                resolver.port, resolver.nameservers = int(port), [host.strip("[]")]
            answer = resolver.resolve(f"{name}.", "TXT", lifetime=LOOKUP_TIMEOUT_S)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            return []
        except (dns.exception.DNSException, OSError, OverflowError, ValueError):
            raise Unavailable(f"the resolver (--dns-resolver) gave no answer for {name}; try again") from None
        # A long record arrives in pieces, and some control panels keep the quotes that were pasted in.
        return [b"".join(record.strings).decode(errors="replace").strip(' "') for record in answer]
