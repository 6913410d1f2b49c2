//! A real Kubernetes node, on which pods run. It starts only inside `tests/node/contain`.

mod cleanup;
mod components;
pub mod containment;
mod images;
mod operator_pods;
pub mod pods;
mod prometheus;
mod site;

use std::net::Ipv4Addr;
use std::sync::{LazyLock, Once};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use self::cleanup::Baseline;
use self::components::Components;
#[allow(
    unused_imports,
    reason = "not every program that includes this uses all"
)]
pub use self::{
    images::{BUSYBOX, BUSYBOX_2, MISSING_IMAGE},
    operator_pods::OperatorPods,
    prometheus::Prometheus,
    site::NodeSite,
};
use super::api_server::ApiServer;
use super::installation::{HOME, Installation};
use super::registry::Registry;

/// The node's address, which `tests/node/init` gives to the bridge of the pods.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 1);

/// A cluster of one node, with the CRDs of Cluster API and ours.
struct Node {
    installation: Installation,
    baseline: Baseline,
    components: Mutex<Components>,
    in_use: RwLock<()>,
    _registry: Registry,
}

static SHARED: LazyLock<Node> = LazyLock::new(Node::start);

/// The node for tests that run side by side. Each keeps to its own namespaces, with an operator outside any pod.
pub struct SharedNode {
    pub installation: &'static Installation,
    _shared: RwLockReadGuard<'static, ()>,
}

impl SharedNode {
    /// The first of such tests removes what an earlier test has left.
    pub fn acquire() -> Self {
        static CLEAN: Once = Once::new();
        CLEAN.call_once(|| drop(Node::acquire()));
        Self {
            installation: &SHARED.installation,
            _shared: SHARED.in_use.read(),
        }
    }
}

impl Node {
    /// Waits until no other test uses the node, and removes what the last one left.
    fn acquire() -> (&'static Self, RwLockWriteGuard<'static, ()>) {
        let guard = SHARED.in_use.write();
        SHARED.components.lock().assert_running();
        SHARED.baseline.restore(SHARED.server());
        (&SHARED, guard)
    }

    fn start() -> Self {
        containment::assert_contained();
        let installation = Installation::on(ApiServer::for_node(ADDRESS));
        let server = &installation.management.server;
        let registry = images::publish(server);
        // The garbage collector is slow to find new kinds, so ours come first. Helm keeps CRDs.
        installation.shell(&format!(
            "helm install clusterstack deploy/chart --namespace {HOME} --create-namespace
             helm uninstall clusterstack --namespace {HOME}"
        ));
        let components = Components::start(server);
        Self {
            baseline: Baseline::record(server),
            installation,
            components: Mutex::new(components),
            in_use: RwLock::default(),
            _registry: registry,
        }
    }

    fn server(&self) -> &ApiServer {
        &self.installation.management.server
    }
}
