"""A name server on loopback, speaking DNS over UDP."""

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
import trio

from posthouse.providers.txt_records import DnsSettings


class NameServer:
    def __init__(self):
        self.txt = {}  # By name, in zone-file syntax.
        self.broken = False

    async def serve(self, task_status):
        with trio.socket.socket(type=trio.socket.SOCK_DGRAM) as socket:
            await socket.bind(("127.0.0.1", 0))
            self.settings = DnsSettings(f"127.0.0.1:{socket.getsockname()[1]}")
            task_status.started(self)
            while True:
                query, client = await socket.recvfrom(4096)
                await socket.sendto(self._answer(dns.message.from_wire(query)).to_wire(), client)

    def _answer(self, query):
        response, (question,) = dns.message.make_response(query), query.question
        records = self.txt.get(question.name.to_text(omit_final_dot=True))
        if self.broken or records is None:
            response.set_rcode(dns.rcode.SERVFAIL if self.broken else dns.rcode.NXDOMAIN)
        elif question.rdtype == dns.rdatatype.TXT:
            response.answer.append(dns.rrset.from_text(question.name, 60, "IN", "TXT", *records))
        return response
