//! Workload clusters that shed load, or lie behind a proxy.

use std::time::{Duration, Instant};

use super::life::{Life, map};
use crate::support::api_server::User;
use crate::support::kube::text;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::SECRET;
use crate::support::socks;

fn waiting_for_its_kubeconfig() -> Life {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("main", &[&map("settings", "1")])]);
    life.cluster.class = v1.class_name();
    life.cluster.create();
    life.cluster.initialize();
    life
}

#[test]
fn a_server_that_names_a_pause_gets_it_and_nothing_fails() {
    let (life, relay) = (waiting_for_its_kubeconfig(), Relay::new());
    relay.shed("/configmaps/settings", 5);
    let began = Instant::now();
    (life.cluster).write_kubeconfig(&relay.before(&shared_workload().kubeconfig(User::Operator)));
    life.settled();
    assert!(began.elapsed() >= Duration::from_secs(5));
    assert!(!life.site.operator.log().contains("Too Many"));
}

#[test]
fn a_socks_proxy_gets_its_login_and_resolves_the_servers_name() {
    let life = waiting_for_its_kubeconfig();
    let proxy = socks::start("a@b", SECRET);
    let through = |password: &str| {
        let mut kubeconfig = shared_workload().kubeconfig(User::Operator);
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["server"] = text(&cluster["server"])
            .replace("127.0.0.1", socks::HOST)
            .into();
        cluster["tls-server-name"] = "127.0.0.1".into();
        cluster["proxy-url"] = format!("socks5://a%40b:{password}@{proxy}").into();
        life.cluster.write_kubeconfig(&kubeconfig);
    };
    through(&format!("{SECRET}-wrong"));
    life.not_ready(&["cannot be reached"]);
    through(SECRET);
    life.wait_value("settings", "1");
    life.settled();
}
