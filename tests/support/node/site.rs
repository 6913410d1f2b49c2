//! The setting of a test on real pods.

use std::thread;

use parking_lot::RwLockWriteGuard;

use super::{Node, OperatorPods, pods};
use crate::support::api_server::ApiServer;
use crate::support::fleet::Fleet;
use crate::support::process::tail;
use crate::support::site::{Site, assert_no_secret};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

/// The node for one test alone, with a newly installed operator. It is the management cluster, and
/// the workload cluster of the fleet's Clusters.
///
/// When a test fails, dropping this prints the pods, the warnings and the end of the operator's log.
pub struct NodeSite {
    /// Its `site.operator` is never started, and serves only to run commands of the CLI.
    pub fleet: Fleet<'static>,
    pub operator: OperatorPods,
    node: &'static Node,
    _exclusive: RwLockWriteGuard<'static, ()>,
}

impl NodeSite {
    /// Two pods of the operator, with rollouts and with fail-closed admission.
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// The same with more flags for `helm install`, such as `--set replicas=1`.
    pub fn start_with(helm_flags: &str) -> Self {
        let (node, exclusive) = Node::acquire();
        let site = Site::prepare(node.installation.management.clone());
        let site = Self {
            fleet: Fleet::on(site, node.server()),
            operator: OperatorPods::new(&node.installation),
            node,
            _exclusive: exclusive,
        };
        site.operator.install(&site.fleet.site, helm_flags);
        site.operator.leader();
        site.wait_for_admission();
        site
    }

    pub fn server(&self) -> &ApiServer {
        self.node.server()
    }

    /// Runs `kubectl`, `helm` and the like as the administrator, and returns what they print.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.node.installation.shell(script)
    }

    /// kube-proxy learns of the first ready pod a moment after we do.
    fn wait_for_admission(&self) {
        let site = &self.fleet.site;
        let cluster = site.cluster(&Stack::multi_stage()).object();
        eventually("the webhook to answer", || {
            let tried = "kubectl create --dry-run=server -f - 2>&1 || true";
            let printed = self.shell(&format!("{{ {tried}; }} <<<'{cluster}'"));
            printed.contains("created").then_some(()).ok_or(printed)
        });
    }
}

impl Drop for NodeSite {
    fn drop(&mut self) {
        let kube = self.node.server().kube("");
        // A second panic would abort the process, and hide the first.
        if thread::panicking() && kube.get_path("/version").is_err() {
            return;
        }
        let log = self.operator.log();
        if thread::panicking() {
            let end = tail(&log, 60);
            eprintln!("---- pods ----\n{}", pods::table(&kube.list("Pod")));
            eprintln!("---- warnings ----\n{}", pods::warnings(&kube));
            eprintln!("---- the end of the log of the operator's pods ----\n{end}");
            return;
        }
        self.operator.assert_sound();
        assert_no_secret(&log);
    }
}
