//! Which URLs and addresses may be asked.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Origin, Url};

use crate::source::Forbidden;

/// EC2's metadata service over IPv6, which is not in the link-local range.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
/// The prefix under which NAT64 gateways carry an IPv4 address.
const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

/// The rules, with the origins that the operator's own settings name.
pub(super) struct Policy {
    own: Vec<Origin>,
}

impl Policy {
    pub fn new<'a>(own: impl IntoIterator<Item = &'a Url>) -> Self {
        let own = own.into_iter().map(Url::origin).collect();
        Self { own }
    }

    /// Checks `url`, which we learned of from `referrer`.
    pub fn check(&self, url: &Url, referrer: Option<&Url>) -> Result<(), Forbidden> {
        if address(url).is_some_and(is_link_local) {
            return Err(Forbidden::LinkLocal);
        }
        match url.scheme() {
            "https" => Ok(()),
            "http" if referrer.is_some_and(|from| from.scheme() == "https") => {
                Err(Forbidden::Downgrade)
            }
            "http" if is_loopback(url) || self.own.contains(&url.origin()) => Ok(()),
            "http" => Err(Forbidden::PlainHttp),
            _ => Err(Forbidden::Scheme),
        }
    }
}

/// Checks the very addresses that are connected to, so a name cannot change in between.
pub(super) struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let addresses: Addrs = Box::new(screen(found.collect())?.into_iter());
            Ok(addresses)
        })
    }
}

fn screen(addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Forbidden> {
    if addresses.iter().map(SocketAddr::ip).any(is_link_local) {
        return Err(Forbidden::LinkLocal);
    }
    Ok(addresses)
}

pub(in crate::source) fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost") || address(url).is_some_and(|ip| ip.is_loopback())
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(ip.to_canonical()),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) if ip.segments().starts_with(&NAT64) => {
            let [.., a, b, c, d] = ip.octets();
            Ipv4Addr::new(a, b, c, d).is_link_local()
        }
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip == EC2_METADATA,
    }
}

/// These tests judge addresses. None of them opens a connection.
#[cfg(test)]
mod tests {
    use super::Forbidden::{Downgrade, LinkLocal, PlainHttp, Scheme};
    use super::*;

    fn check(url: &str, referrer: Option<&str>) -> Result<(), Forbidden> {
        let parse = |text| Url::parse(text).unwrap();
        let policy = Policy::new([&parse("http://mirror.example:8080/charts")]);
        policy.check(&parse(url), referrer.map(parse).as_ref())
    }

    #[test]
    fn plain_http_is_for_loopback_and_our_own_settings() {
        for (url, verdict) in [
            ("https://git.example/api/v3", Ok(())),
            ("https://10.0.0.1/", Ok(())),
            ("http://127.0.0.2:1234/", Ok(())),
            ("http://[::1]/", Ok(())),
            ("http://LOCALHOST/", Ok(())),
            ("http://mirror.example:8080/other", Ok(())),
            ("http://mirror.example/charts", Err(PlainHttp)),
            ("http://localhost.example/", Err(PlainHttp)),
            ("http://127.0.0.1@git.example/", Err(PlainHttp)),
            ("http://10.0.0.1/", Err(PlainHttp)),
            ("file:///index.yaml", Err(Scheme)),
        ] {
            assert_eq!(check(url, None), verdict, "{url}");
        }
    }

    #[test]
    fn https_never_leads_to_http() {
        for url in ["http://127.0.0.1/", "http://mirror.example:8080/"] {
            assert_eq!(check(url, Some("https://git.example/")), Err(Downgrade));
            assert_eq!(check(url, Some("http://127.0.0.1/")), Ok(()));
        }
    }

    #[test]
    fn link_local_addresses_are_refused_in_every_spelling() {
        for host in [
            "169.254.0.7",
            "2851995655",
            "0xa9.0xfe.0.7",
            "0251.0376.7",
            "[fe80::7]",
            "[febf::7]",
            "[::ffff:169.254.0.7]",
            "[64:ff9b::169.254.0.7]",
            "[fd00:ec2::254]",
        ] {
            let url = format!("https://{host}/");
            assert_eq!(check(&url, None), Err(LinkLocal), "{url}");
        }
    }

    #[test]
    fn one_link_local_address_spoils_a_name() {
        let [public, local] = ["192.0.2.1:0", "169.254.0.7:0"].map(|text| text.parse().unwrap());
        assert_eq!(screen(vec![public]), Ok(vec![public]));
        assert_eq!(screen(vec![public, local]), Err(LinkLocal));
    }
}
