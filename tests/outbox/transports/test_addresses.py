"""The checking function alone: nothing here opens a connection."""

from ipaddress import IPv4Address, IPv6Address

import pytest

from outbox.transports.addresses import why_forbidden


def spellings(*addresses):
    """Each address, and for IPv4 its mapped, NAT64, compatible and 6to4 forms too."""
    for address in addresses:
        yield address
        if ":" not in address:
            yield from (prefix + address for prefix in ("::ffff:", "64:ff9b::", "::", "::ffff:0:"))
            yield str(IPv6Address(0x2002 << 112 | int(IPv4Address(address)) << 80 | 1))


PUBLIC = [*spellings("93.184.216.34", "172.32.0.1", "100.128.0.1", "2606:2800:220:1::1")]
PRIVATE = [
    *spellings("127.0.0.1", "127.9.9.9", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1"),
    *("::1", "fd12::1", "fec0::1", "64:ff9b:1::93.184.216.34"),
]
NEVER = [
    *spellings("169.254.169.254", "169.254.0.1", "100.100.100.200", "168.63.129.16", "192.0.0.192"),
    *spellings("0.0.0.0", "0.1.2.3", "224.0.0.1", "255.255.255.255"),
    *("::", "fe80::1", "fe80::1%eth0", "ff02::1", "fd00:ec2::254", "fd00:ec2::254%1", "64:ff9b:1::169.254.169.254"),
]


@pytest.mark.parametrize("address", PUBLIC)
def test_a_public_address_is_allowed(address):
    assert why_forbidden(address, allow_private=False) is None


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_needs_allow_private(address):
    assert "set allow_private" in why_forbidden(address, allow_private=False)
    assert why_forbidden(address, allow_private=True) is None


@pytest.mark.parametrize("address", NEVER)
def test_link_local_metadata_and_hostless_addresses_are_always_refused(address):
    for allow_private in (False, True):
        assert "change the destination's URL" in why_forbidden(address, allow_private=allow_private)
