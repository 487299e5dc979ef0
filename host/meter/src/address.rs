//! Which network addresses a task's `allow` may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::{error::excerpt, origin::Origin};

/// One entry of `egress.private`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PrivateHost {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl PrivateHost {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        match Origin::parse(&format!("http://{text}")) {
            Ok(Origin { host, port, .. }) if has_port => Ok(Self { host, port }),
            _ => Err(format!("`{}` is not HOST:PORT: write it like 127.0.0.1:9000", excerpt(text))),
        }
    }
}

/// The address that `host` spells, if it is no name.
pub(crate) fn literal(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Whether `host` may be reached at `address`. `listed` has the private entries for the port.
pub(crate) fn is_permitted(host: &str, address: IpAddr, listed: &[PrivateHost]) -> bool {
    is_public(address) || listed.iter().any(|entry| entry.host == host || literal(&entry.host) == Some(address))
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        [0 | 10 | 127 | 224..=255, ..]
            | [100, 64..=127, ..]
            | [169, 254, ..]
            | [172, 16..=31, ..]
            | [192, 168, ..]
            | [192, 0, 0 | 2, _]
            | [192, 88, 99, _]
            | [198, 18 | 19, ..]
            | [198, 51, 100, _]
            | [203, 0, 113, _]
            // Azure's host agent, which sits in public space.
            | [168, 63, 129, 16]
    )
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // IPv4-mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            embedded(high, low)
        }
        // Protocol assignments such as Teredo, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_addresses_are_public() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 \
            fc00::1 fd00::2 fe80::1 ff02::1";
        let public = "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2606:4700::1";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn an_entry_permits_its_name_or_its_address() {
        let listed = ["db.internal:80", "[::1]:80"].map(|text| PrivateHost::parse(text).unwrap());
        let permitted = |host, address: &str| is_permitted(host, address.parse().unwrap(), &listed);
        assert!(permitted("db.internal", "10.0.0.1") && permitted("localhost", "::1"));
        assert!(!permitted("other.internal", "10.0.0.1") && !permitted("localhost", "127.0.0.1"));
        assert!(PrivateHost::parse("10.0.0.1").is_err() && PrivateHost::parse("http://10.0.0.1:80").is_err());
    }
}
