//! What patches cost a render, and what a large image costs `mirror`.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use crate::figure::Figure;
use crate::figure::Target::AtMost;
use crate::probe;
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::registry::Registry;
use crate::support::stack::{Stack, write_folder};
use crate::support::{corpus, program};

const MIB: usize = 1 << 20;

pub fn patches() -> Vec<Figure> {
    let Some(corpus) = corpus() else {
        return Vec::new();
    };
    let added = |()| probe::tailor(&corpus.join("chart-mirror/cilium-1.19.1.tgz")) * 100.0;
    let what = "ten patches and a mirror, on top of a render of Cilium";
    vec![Figure::new(
        what.into(),
        "%",
        [(); 5].map(added).into(),
        AtMost(20.0),
    )]
}

pub fn large_image() -> Vec<Figure> {
    let (folder, [from, to]) = (scratch("image"), [(); 2].map(|()| Registry::open()));
    let (image, layer) = (
        format!("{}/large:1", from.host),
        folder.path().join("layer"),
    );
    let (mut file, mut block) = (File::create(&layer).expect("a file"), vec![0; MIB]);
    for _ in 0..1024 {
        fastrand::fill(&mut block);
        file.write_all(&block).expect("room for the layer");
    }
    let mut push = Command::new(program("oras"));
    push.args(["push", "--plain-http", &image, "layer"])
        .env_clear()
        .env("HOME", folder.path());
    assert!(
        push.current_dir(&folder)
            .output()
            .expect("oras")
            .status
            .success()
    );
    fs::remove_file(layer).expect("the layer");

    let pod = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{name: a, image: '{image}'}}]}} }}"
    );
    let stack = (Stack::multi_stage()
        .without("cluster-addon/network/templates")
        .without("cluster-addon/storage/templates"))
    .with("cluster-addon/network/templates/pod.yaml", pod);
    let release = folder.path().join(stack.tag());
    write_folder(&release, &stack.pack());
    let (release, destination) = (
        release.display().to_string(),
        format!("oci://{}", to.repository()),
    );
    let cost = probe::run(
        &binary(),
        &["mirror", &release, &destination, "--images", &to.host],
    );
    vec![Figure::at_most(
        "peak memory of copying an image of 1 GiB",
        "MiB",
        cost.expect("the copy").peak_mib,
        100.0,
    )]
}
