//! The commands of `docs/authoring.md`, as they stand there.

use std::fs;
use std::process::Command;

use super::Studio;
use crate::support::github::GitHub;
use crate::support::operator::binary;
use crate::support::site::SECRET;
use crate::support::{package_dir, program};

#[test]
fn the_guide_leads_to_a_second_release_and_prints_what_it_shows() {
    let (studio, github) = (Studio::empty(), GitHub::start());
    github.public("acme/stacks").allow_push(SECRET);
    let page = fs::read_to_string(package_dir().join("docs/authoring.md")).unwrap();
    let blocks: Vec<_> = page
        .split("```")
        .filter_map(|block| block.strip_prefix("console\n"))
        .collect();
    let folders = [binary(), program("cosign")]
        .map(|program| program.parent().unwrap().display().to_string());
    let steps: Vec<_> = blocks
        .iter()
        .flat_map(|block| block.split("$ ").skip(1))
        .collect();
    assert!(steps.len() > 8);
    for (line, shown) in steps.iter().map(|step| step.split_once('\n').unwrap()) {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &format!("{line} 2>&1")])
            .current_dir(studio.path(""))
            .env_clear()
            .envs(&studio.variables);
        shell
            .env("PATH", folders.join(":"))
            .env("GITHUB_API_URL", github.api_url())
            .env("GIT_ACCESS_TOKEN", SECRET);
        let output = shell.output().unwrap();
        assert_eq!(
            (
                output.status.code(),
                &*String::from_utf8_lossy(&output.stdout)
            ),
            (Some(0), shown),
            "{line}"
        );
    }
}
