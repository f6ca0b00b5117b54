"""The guard is tried against the test's own loopback listener. Other ranges meet only the classifier."""

import gzip
import logging
from ipaddress import ip_address, ip_network

import pytest

from posthouse.providers.networks import is_public, may_dial
from posthouse.providers.outbound import Outbound, OutboundSettings, Unreachable
from posthouse.wire.errors import Invalid
from tests.support.receiver import LOOPBACK, Reply, start_receiver

PRIVATE = """0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.9 169.254.169.254 172.16.0.1 172.31.255.255
    192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2002:a9fe:a9fe::1 2001:0:4136:e378::1 2001:db8::1 fc00::1 fd00:ec2::254
    fe80::1 fe80::1%eth0 fec0::1 ff02::1"""
PUBLIC = "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1"


def test_the_classifier_tells_public_addresses_from_the_rest():
    assert [text for text in PRIVATE.split() if is_public(ip_address(text))] == []
    assert [text for text in PUBLIC.split() if not is_public(ip_address(text))] == []


def test_an_allowed_range_allows_only_itself():
    allowed = [ip_network("10.1.0.0/16")]
    candidates = ["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "127.0.0.1", "64:ff9b::10.1.2.3"]
    assert [text for text in candidates if may_dial(ip_address(text), allowed)] == candidates[:2]


@pytest.mark.parametrize(
    "url",
    [
        "",
        "example.com",
        "ftp://example.com",
        "http://",
        "http://a b/",
        "http://a/\nb",
        "http://a:99999",
        "http://[::1",
        "http://me:pw@example.com",
        "http://xn--/",
        "http://127.0.0.1/",
        "http://[::1]/",
        "http://a/" + "x" * 3000,
    ],
)
def test_a_url_that_cannot_work_is_refused_when_saved(url):
    with pytest.raises(Invalid, match="`hook`"):
        Outbound(OutboundSettings()).check_url(url, "hook")


def test_a_url_is_saved_as_typed_with_no_lookup():
    assert Outbound(OutboundSettings()).check_url(" HTTPS://bücher.invalid/a?b=c\n") == "HTTPS://bücher.invalid/a?b=c"


async def test_no_spelling_of_loopback_is_dialled_by_default(nursery):
    receiver, outbound = await start_receiver(nursery), Outbound(OutboundSettings())
    for host in ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]"]:
        with pytest.raises(Unreachable, match="--allow-private"):
            await outbound.request("GET", f"http://{host}:{receiver.port}/")
    assert receiver.connections == 0


async def test_redirects_proxies_cookies_and_logs_carry_nothing(nursery, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    receiver, other = await start_receiver(nursery), await start_receiver(nursery)
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    receiver.answer(Reply(307, {"Location": other.url, "Set-Cookie": "session=1"}))
    outbound = Outbound(LOOPBACK)
    assert [(await outbound.request("GET", f"{receiver.url}/s3cret")).status for _ in range(2)] == [307, 200]
    assert other.connections == 0
    assert "Cookie" not in receiver.requests[1].headers
    assert "s3cret" not in caplog.text


async def test_time_and_size_are_capped(nursery):
    receiver, outbound = await start_receiver(nursery), Outbound(LOOPBACK)
    packed = gzip.compress(bytes(1_000_000))
    receiver.default = Reply(200, {"Content-Encoding": "gzip"}, packed)
    assert (await outbound.client.get(receiver.url)).content == packed
    assert (await outbound.request("GET", receiver.url, max_bytes=10, truncate=True)).body == packed[:10]
    with pytest.raises(Unreachable, match="larger than 10 bytes"):
        await outbound.request("GET", receiver.url, max_bytes=10)
    receiver.hold()
    with pytest.raises(Unreachable, match="no reply within"):
        await outbound.request("GET", receiver.url, timeout_s=0.05)


async def test_https_needs_a_trusted_certificate_for_the_name(nursery, tmp_path):
    receiver = await start_receiver(nursery, tmp_path)
    trusting = Outbound(receiver.settings)
    assert (await trusting.request("GET", receiver.url)).status == 200
    for outbound, url in [(Outbound(LOOPBACK), receiver.url), (trusting, f"https://127.0.0.1:{receiver.port}")]:
        with pytest.raises(Unreachable, match="certificate verify failed"):
            await outbound.request("GET", url)
    with pytest.raises(Invalid, match="--extra-ca"):
        Outbound(OutboundSettings(extra_ca=str(tmp_path / "missing.pem")))


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/file", "javascript:alert(1)", "/relative", ""])
async def test_a_url_that_is_not_http_is_unreachable(url):
    with pytest.raises(Unreachable, match="UnsupportedProtocol"):
        await Outbound(OutboundSettings()).request("GET", url)
