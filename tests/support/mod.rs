//! What the integration tests, the demo and the benchmarks share.

pub mod api_server;
pub mod capi;
pub mod cloud;
pub mod cluster;
pub mod controllers;
pub mod crowd;
mod etcd;
pub mod fleet;
pub mod gitea;
pub mod github;
pub mod helm;
pub mod hosted;
pub mod https;
pub mod import;
pub mod installation;
pub mod jobs;
pub mod kube;
pub mod live;
pub mod machines;
pub mod management;
pub mod node;
pub mod operator;
pub mod process;
pub mod providers;
pub mod real;
pub mod registry;
pub mod relay;
pub mod site;
pub mod socks;
pub mod stack;
pub mod status;
pub mod wait;
pub mod webhook;
pub mod wire;

use std::env;
use std::path::{Path, PathBuf};

/// The top folder of the package.
pub fn package_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// One of the programs that `make tools` installs, such as `helm`.
///
/// A missing program fails the test: a skipped test would look like a pass.
pub fn program(name: &str) -> PathBuf {
    let path = tools().join(name);
    assert!(
        path.is_file(),
        "{} is missing: run `make tools`, or set TOOLS_DIR",
        path.display()
    );
    path
}

fn tools() -> PathBuf {
    path_from("TOOLS_DIR").unwrap_or_else(|| package_dir().join(".tools/bin"))
}

/// The folder of real releases, charts and CRDs, if `CORPUS_DIR` names one.
pub fn corpus() -> Option<PathBuf> {
    let path = path_from("CORPUS_DIR")?;
    assert!(path.is_dir(), "CORPUS_DIR: no folder {}", path.display());
    Some(path)
}

/// The corpus, for a test that is marked `#[ignore = "needs CORPUS_DIR"]`. Without it the test fails.
pub fn required_corpus() -> PathBuf {
    corpus().expect("this test needs CORPUS_DIR")
}

/// The path in an environment variable. A relative one starts at the package.
pub fn path_from(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(package_dir().join(value))
}

/// The commands of a page of `docs/`, one block at a time.
pub fn steps_of<const N: usize>(page: &str) -> [String; N] {
    let page = std::fs::read_to_string(package_dir().join("docs").join(page)).expect("the page");
    let blocks = page.split("```sh\n").skip(1);
    let blocks: Vec<_> = blocks
        .filter_map(|rest| Some(rest.split_once("```")?.0.to_owned()))
        .collect();
    blocks.try_into().expect("so many steps")
}
