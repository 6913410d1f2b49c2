//! An author's round: package a stack, and validate the release.

use std::process::Command;
use std::time::Instant;

use crate::figure::Figure;
use crate::figure::Target::AtMost;
use crate::release;
use crate::support::operator::binary;
use crate::support::process::scratch;

pub fn and_validate() -> Vec<Figure> {
    let Some(release) = release::with_cilium() else {
        return Vec::new();
    };
    let folder = scratch("package");
    release.write_source(&folder.path().join("stack"));
    let round = |()| {
        let start = Instant::now();
        for line in [
            "package stack --output out --version v2 --force",
            "validate out/openstack-scs-1-32-v2",
        ] {
            let output = Command::new(binary())
                .args(line.split(' '))
                .current_dir(&folder)
                .output()
                .expect("the binary");
            assert!(output.status.success(), "{output:?}");
        }
        start.elapsed().as_secs_f64() * 1000.0
    };
    vec![Figure::new(
        format!("package and validate {}", release.tag),
        "ms",
        [(); 9].map(round).into(),
        AtMost(1000.0),
    )]
}
