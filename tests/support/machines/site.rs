//! A namespace with an operator under the chart's RBAC, and Clusters whose Machines roll.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::capi;
use super::workload::Workload;
use crate::support::https::TlsEndpoint;
use crate::support::kube::text;
use crate::support::site::{ADDON, RELEASE, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::wait::eventually_after;

const EXTENSION: &str = "ExtensionConfig";

/// The longest that Cluster API should take to create or replace one cluster's Machines.
pub const ROLL_TIME: Duration = Duration::from_mins(2);

pub struct MachineSite {
    site: Site,
    hooks: Option<TlsEndpoint>,
}

impl MachineSite {
    /// Starts the operator, and waits until it has installed the classes of these releases.
    #[track_caller]
    pub fn offering(stacks: &[&Stack]) -> Self {
        Self::start(stacks, None)
    }

    /// The same, with the Runtime SDK hooks registered for this namespace.
    #[track_caller]
    pub fn with_hooks(stacks: &[&Stack]) -> Self {
        Self::start(stacks, Some(TlsEndpoint::new()))
    }

    #[track_caller]
    fn start(stacks: &[&Stack], hooks: Option<TlsEndpoint>) -> Self {
        let installation = &capi().installation;
        let mut site = installation.site();
        if let Some(hooks) = &hooks {
            site.serve_hooks(hooks);
        }
        site.operator.start();
        if let Some(hooks) = &hooks {
            installation.register(&site, EXTENSION, hooks, "--set runtimeHooks.enabled=true");
            (site.kube).wait_until(EXTENSION, site.name(), |it| {
                it["status"]["handlers"].is_array()
            });
        }
        let mut versions = BTreeMap::<_, Vec<_>>::new();
        for stack in stacks {
            site.publish(stack);
            let versions = versions.entry(stack.series()).or_default();
            versions.push(&stack.version);
            let mut subscription = cluster_stack(stack);
            subscription["metadata"]["name"] = stack.series().into();
            subscription["spec"]["versions"] = json!(versions);
            site.kube.apply(&subscription);
            site.wait_ready(RELEASE, &stack.tag());
        }
        Self { site, hooks }
    }

    /// Creates Clusters, and waits for their Machines and addons.
    #[track_caller]
    pub fn bring_up<const N: usize>(&self, names: [&str; N], stack: &Stack) -> [Workload; N] {
        let workloads = names.map(|name| Workload::create(&self.kube, name, stack));
        for workload in &workloads {
            eventually_after(ROLL_TIME, "the first Machines", || workload.check_at_rest());
            self.wait_ready(ADDON, &workload.addon());
        }
        workloads
    }
}

impl Deref for MachineSite {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Drop for MachineSite {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", capi().logs_about(self.name()));
        }
        // Their API servers have gone, and the managers would keep trying while other tests run.
        for cluster in self.kube.list("Cluster") {
            let (name, pause) = (
                &cluster["metadata"]["name"],
                json!({"spec": {"paused": true}}),
            );
            drop(self.kube.try_patch("Cluster", text(name), &pause));
        }
        if self.hooks.is_some() {
            drop(self.kube.purge(EXTENSION, self.name()));
        }
        assert!(thread::panicking() || !self.operator.log().contains("forbidden"));
    }
}
