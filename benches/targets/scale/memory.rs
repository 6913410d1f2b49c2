//! The memory of many releases, and of large renders.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use crate::figure::Figure;
use crate::fleet::await_ready;
use crate::release;
use crate::support::api_server::{ApiServer, User};
use crate::support::crowd::{gather, small_stack};
use crate::support::kube::{documents, text};
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::site::{RELEASE, Site};

pub fn releases() -> Vec<Figure> {
    let Some(release) = release::with_cilium() else {
        return Vec::new();
    };
    let (mut site, folder) = (release.site(), scratch("releases"));
    release.write_source(&folder.path().join("stack"));
    let versions: Vec<_> = (101..=200).map(|number| format!("v{number}")).collect();
    let tag = |version: &str| format!("openstack-scs-1-32-{version}");
    for version in &versions {
        let output = Command::new(binary())
            .args(["package", "stack", "--output=out", "--version", version])
            .current_dir(&folder)
            .output()
            .expect("the binary");
        assert!(output.status.success(), "{output:?}");
        (site.repository).publish_folder(folder.path().join("out").join(tag(version)));
    }
    let mut stack = release.cluster_stack();
    stack["spec"]["versions"] = versions.as_slice().into();
    site.operator.start();
    site.kube.apply(&stack);
    for version in &versions {
        site.wait_ready(RELEASE, &tag(version));
    }
    sleep(Duration::from_secs(25));
    println!("  peak: {:.0} MiB", site.operator.memory("VmHWM"));
    let resident = site.operator.memory("VmRSS");
    vec![Figure::at_most("100 releases", "MiB", resident, 64.0)]
}

/// Holds 500 MiB of the 512 that a render may allocate.
const LARGE: &str = r#"{{- $held := dict }}
{{- range $number := until 8000 }}{{ $_ := set $held (toString $number) (repeat 65536 "x") }}{{ end }}"#;

pub fn renders() -> Vec<Figure> {
    let values = documents(include_str!("../../../deploy/chart/values.yaml"));
    let limit = text(&values[0]["resources"]["limits"]["memory"]);
    let limit = limit.strip_suffix("Mi").and_then(|it| it.parse().ok());

    let (mut site, server) = (Site::start(), ApiServer::start());
    // The release's own check renders with no Cluster's name.
    let large = format!(
        "{{{{ if hasPrefix \"{}\" (toString .Values.name) }}}}{LARGE}{{{{ end }}}}",
        site.name()
    );
    let stack = small_stack().with("cluster-addon/templates/large.yaml", large);
    site.install(&stack);
    site.operator.kill();
    gather(&site, &stack, 8, |_| {
        (&server, server.kubeconfig(User::Operator))
    });
    site.operator.start();
    await_ready(&site.operator, 8);
    let peak = site.operator.memory("VmHWM");
    assert!(peak > 500.0, "the renders were not large: {peak} MiB");
    sleep(Duration::from_secs(15));
    println!("  15 s later: {:.0} MiB", site.operator.memory("VmRSS"));
    vec![
        Figure::at_most("eight renders", "MiB", peak, limit.expect("a limit in Mi")),
        // They take turns, so each has to reuse the memory of the last.
        Figure::at_most("the same, over what one holds", "times", peak / 500.0, 2.0),
    ]
}
