//! Builds clients from untrusted kubeconfigs, which tenants can write.

use kube::config::{KubeConfigOptions, Kubeconfig};

use super::connection::Connection;
use crate::helm::yaml;
use crate::limits::Limits;

/// Why a kubeconfig gives no client. No variant quotes it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum KubeconfigError {
    #[error("it is not a kubeconfig")]
    Malformed,
    #[error("it has no current context with a cluster and a server")]
    NoServer,
    #[error(
        "it uses {0}, which would run a program or read a file in the operator; embed a certificate or a token"
    )]
    ReachesOutside(&'static str),
    #[error("its {0} is not allowed: {1}")]
    Address(&'static str, &'static str),
    #[error("its certificates, key or proxy cannot be used")]
    Unusable,
}

/// Builds a client. Refuses a kubeconfig that would run a program or read a file in the operator.
pub async fn connect(kubeconfig: &[u8], limits: &Limits) -> Result<Connection, KubeconfigError> {
    let kubeconfig = parse(kubeconfig, limits)?;
    let config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let config = config.map_err(|error| match error {
        kube::config::KubeconfigError::CurrentContextNotSet
        | kube::config::KubeconfigError::LoadContext(_)
        | kube::config::KubeconfigError::LoadClusterOfContext(_)
        | kube::config::KubeconfigError::MissingClusterUrl => KubeconfigError::NoServer,
        _ => KubeconfigError::Unusable,
    })?;
    Connection::multiplexed(config).map_err(|_| KubeconfigError::Unusable)
}

fn parse(bytes: &[u8], limits: &Limits) -> Result<Kubeconfig, KubeconfigError> {
    let json = yaml::decode(bytes).and_then(|text| yaml::parse(&text, limits));
    let json = json.map_err(|_| KubeconfigError::Malformed)?;
    let kubeconfig: Kubeconfig =
        serde_json::from_value(json).map_err(|_| KubeconfigError::Malformed)?;

    for user in kubeconfig
        .auth_infos
        .iter()
        .filter_map(|named| named.auth_info.as_ref())
    {
        refuse("exec", user.exec.is_some())?;
        refuse("auth-provider", user.auth_provider.is_some())?;
        refuse("tokenFile", user.token_file.is_some())?;
        refuse("client-certificate", user.client_certificate.is_some())?;
        refuse("client-key", user.client_key.is_some())?;
    }
    for cluster in kubeconfig
        .clusters
        .iter()
        .filter_map(|named| named.cluster.as_ref())
    {
        refuse(
            "certificate-authority",
            cluster.certificate_authority.is_some(),
        )?;
        for (field, address) in [
            ("server", &cluster.server),
            ("proxy-url", &cluster.proxy_url),
        ] {
            if let Some(address) = address.as_deref().filter(|address| !address.is_empty()) {
                check_address(field, address)
                    .map_err(|why| KubeconfigError::Address(field, why))?;
            }
        }
    }
    Ok(kubeconfig)
}

fn refuse(field: &'static str, present: bool) -> Result<(), KubeconfigError> {
    if present {
        Err(KubeconfigError::ReachesOutside(field))
    } else {
        Ok(())
    }
}

fn check_address(field: &str, address: &str) -> Result<(), &'static str> {
    use std::net::IpAddr;

    let url = url::Url::parse(address).map_err(|_| "it is not a URL")?;
    let ip = match url.host() {
        Some(url::Host::Ipv4(ip)) => Some(IpAddr::V4(ip)),
        Some(url::Host::Ipv6(ip)) => Some(ip.to_canonical()),
        Some(url::Host::Domain(_)) | None => None,
    };
    let is_loopback = ip.is_some_and(|ip| ip.is_loopback()) || url.host_str() == Some("localhost");
    match ip {
        Some(IpAddr::V4(ip)) if ip.is_link_local() => Err("it is a link-local address"),
        Some(IpAddr::V6(ip)) if ip.is_unicast_link_local() => Err("it is a link-local address"),
        _ if field == "server" && url.scheme() != "https" && !is_loopback => {
            Err("it must use HTTPS")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(cluster: &str, user: &str) -> Option<KubeconfigError> {
        let text = format!(
            "clusters: [{{name: c, cluster: {cluster}}}]\nusers: [{{name: u, user: {user}}}]"
        );
        parse(text.as_bytes(), &Limits::default()).err()
    }

    #[test]
    fn nothing_may_run_a_program_or_read_a_file() {
        let server = "{server: 'https://cluster.example.org'}";
        assert_eq!(refusal(server, "{token: t}"), None);
        for (field, cluster, user) in [
            ("exec", server, "{exec: {command: x}}"),
            (
                "auth-provider",
                server,
                "{auth-provider: {name: x, config: {}}}",
            ),
            ("tokenFile", server, "{tokenFile: x}"),
            ("client-certificate", server, "{client-certificate: x}"),
            ("client-key", server, "{client-key: x}"),
            ("certificate-authority", "{certificate-authority: x}", "{}"),
        ] {
            assert_eq!(
                refusal(cluster, user),
                Some(KubeconfigError::ReachesOutside(field))
            );
        }
    }

    #[test]
    fn addresses_are_checked_as_text() {
        for refused in [
            "https://169.254.0.7",
            "https://[fe80::1]",
            "https://[::ffff:169.254.0.7]",
            "http://example.org",
        ] {
            assert!(check_address("server", refused).is_err(), "{refused}");
        }
        assert_eq!(check_address("server", "http://127.0.0.1:8001"), Ok(()));
        assert_eq!(
            check_address("proxy-url", "http://proxy.example.org"),
            Ok(())
        );
    }

    #[test]
    fn a_malformed_one_is_not_quoted() {
        assert_eq!(refusal("hunter2", "{}"), Some(KubeconfigError::Malformed));
    }
}
