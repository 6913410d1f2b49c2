//! From a ClusterStack to its ClusterClass: the time it takes, and the memory that stays.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::figure::Figure;
use crate::figure::Target::AtMost;
use crate::support::corpus;
use crate::support::kube::text;
use crate::support::real::RealRelease;
use crate::support::site::{STACK, Site, cluster_stack};
use crate::support::stack::Stack;

const SETTLE: Duration = Duration::from_secs(3);
/// The operator keeps a release loaded for 20 s after its last use.
const REST: Duration = Duration::from_secs(25);

/// A running operator that has not been asked for its release yet.
struct Run {
    site: Site,
    stack: Value,
    class: String,
}

impl Run {
    /// Without the corpus, our own much smaller stack stands in, and the figure's name shows it.
    fn start() -> Self {
        let (site, stack, class) = if let Some(corpus) = corpus() {
            let release = RealRelease::read(&corpus, "releases/openstack-scs-1-32-v2");
            let mut site = release.site();
            site.operator.start();
            (site, release.cluster_stack(), release.class_name())
        } else {
            let (site, stack) = (Site::start(), Stack::multi_stage());
            site.publish(&stack);
            (site, cluster_stack(&stack), stack.class_name())
        };
        Self { site, stack, class }
    }

    fn time_to_class(&self) -> Duration {
        let start = Instant::now();
        self.site.kube.apply(&self.stack);
        while self.site.kube.find("ClusterClass", &self.class).is_none() {
            assert!(start.elapsed() < Duration::from_mins(1), "no class appears");
            thread::sleep(Duration::from_millis(5));
        }
        let took = start.elapsed();
        self.site
            .wait_ready(STACK, text(&self.stack["metadata"]["name"]));
        took
    }

    fn mib_after(&mut self, pause: Duration) -> f64 {
        thread::sleep(pause);
        self.site.operator.memory("VmRSS")
    }
}

pub fn time_to_class() -> Vec<Figure> {
    let (mut samples, mut class) = (Vec::new(), String::new());
    for _ in 0..9 {
        let run = Run::start();
        samples.push(run.time_to_class().as_secs_f64() * 1000.0);
        class = run.class;
    }
    let what = format!("from creating a ClusterStack to the class {class}");
    vec![Figure::new(what, "ms", samples, AtMost(300.0))]
}

pub fn idle_memory() -> Vec<Figure> {
    let (mut empty, mut serving, mut class) = (Vec::new(), Vec::new(), String::new());
    for _ in 0..3 {
        let mut run = Run::start();
        empty.push(run.mib_after(SETTLE));
        run.time_to_class();
        serving.push(run.mib_after(REST));
        class = run.class;
    }
    vec![
        Figure::new("idle with no stack".to_owned(), "MiB", empty, AtMost(32.0)),
        Figure::new(
            format!("idle with {class} ready"),
            "MiB",
            serving,
            AtMost(32.0),
        ),
    ]
}
