//! A management cluster with many Clusters, whose operator has yet to start.

use std::net::SocketAddr;
use std::time::Duration;

use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::crowd::{gather, small_stack};
use crate::support::management::{ClusterApi, Management};
use crate::support::site::Site;
use crate::support::wire::kubeconfig_at;

/// The Clusters take turns among the servers, each of which is reached at an address.
pub fn prepare(count: u32, servers: &[(&ApiServer, SocketAddr)]) -> (Site, Vec<Cluster>) {
    let api = ClusterApi::V1beta2;
    let mut site = Site::start_on(Management::on(ApiServer::start(), api, api.stand_in_crds()));
    let stack = small_stack();
    site.install(&stack);
    site.operator.kill();
    let clusters = gather(&site, &stack, count, |number| {
        let (server, address) = servers[number as usize % servers.len()];
        (server, kubeconfig_at(address, server))
    });
    (site, clusters)
}

/// The processor time of these servers and of the etcd that they share.
pub fn cpu_time<'a>(site: &'a Site, workloads: &'a [ApiServer]) -> Duration {
    let management = site.management.server.cpu_time();
    let workloads = workloads.iter().map(|it| it.cpu_time()[0]);
    workloads.chain(management).sum()
}
