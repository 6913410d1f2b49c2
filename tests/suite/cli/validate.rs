use super::{Desk, Outcome, assert_contains};
use crate::support::github::GitHub;
use crate::support::stack::{Stack, write_folder};

/// Has a fault in each of four files.
fn broken() -> Stack {
    Stack::multi_stage()
        .replace("metadata.yaml", "v1.34.1", "v1.33.1")
        .replace(
            "cluster-class/templates/cluster-class.yaml",
            ".Release.Name",
            ".Chart.Name",
        )
        .replace("clusteraddon.yaml", "name: storage", "name: disks")
        .with(
            "cluster-addon/storage/templates/extra.yaml",
            "a: 1\n{{ if }}",
        )
}

#[track_caller]
fn assert_reports_all_faults(outcome: &Outcome) {
    let places: Vec<_> = outcome
        .stdout
        .lines()
        .filter(|line| !line.starts_with(' '))
        .map(|line| line.split(": ").nth(1))
        .collect();
    let expected = [
        Some("metadata.yaml:4"),
        Some("clusteraddon.yaml:7"),
        Some("demo-staged-1-34-cluster-addon-v1.tgz/storage/templates/extra.yaml:2"),
        Some("demo-staged-1-34-cluster-class-v1.tgz/cluster-class"),
        None,
    ];
    assert_eq!(places, expected, "{outcome:#?}");
    assert!(
        outcome
            .stdout
            .ends_with("demo-staged-1-34-v1 has 4 faults\n")
    );
    assert_eq!(outcome.status, Some(1));
}

#[test]
fn both_forms_are_valid_and_need_no_network() {
    let desk = Desk::new();
    for stack in [
        Stack::single_chart(),
        Stack::multi_stage().version("v0-sha.abc1234"),
    ] {
        assert_eq!(
            desk.run(&["validate", &desk.release(&stack)]).success(),
            format!(
                "{} is valid; its ClusterClass is {}\n",
                stack.tag(),
                stack.class_name()
            )
        );
    }
    assert!(desk.charts.requests().is_empty());
}

#[test]
fn a_kubernetes_version_without_a_patch_is_a_warning() {
    let desk = Desk::new();
    let stack = Stack::multi_stage().replace("metadata.yaml", "v1.34.1", "v1.34");
    let printed = desk.run(&["validate", &desk.release(&stack)]).success();
    assert_contains(
        &printed,
        "warning: metadata.yaml: the Kubernetes version v1.34 has no patch version",
    );
    assert_contains(&printed, "is valid");
}

#[test]
fn every_fault_is_reported_at_once() {
    let desk = Desk::new();
    assert_reports_all_faults(&desk.run(&["validate", &desk.release(&broken())]));
}

#[test]
fn a_cel_syntax_error_fails_validation() {
    let desk = Desk::new();
    let waiting = "action: apply\n      waitForPostCondition: {conditions: '1 +'}";
    let stack = Stack::multi_stage().replace("clusteraddon.yaml", "action: apply", waiting);
    let report = desk.run(&["validate", &desk.release(&stack)]);
    assert_eq!(report.status, Some(1));
    assert_contains(
        &report.stdout,
        "error: clusteraddon.yaml:7: the expression is not valid CEL",
    );
}

#[test]
fn a_folder_of_another_name_takes_its_tag_from_the_class_asset_or_the_flag() {
    let (desk, stack) = (Desk::new(), Stack::single_chart());
    write_folder(&desk.path("out"), &stack.pack());
    assert_contains(
        &desk.run(&["validate", "out/"]).success(),
        "demo-basic-1-34-v1 is valid",
    );

    let class = desk.path("out").join(stack.class_asset());
    std::fs::rename(class, desk.path("out/cluster-class.tgz")).unwrap();
    assert_contains(
        &desk.run(&["validate", "out"]).failure(),
        "give the tag with --tag",
    );
    desk.run(&["validate", "out", "--tag", &stack.tag()])
        .success();

    std::fs::rename(desk.path("out"), desk.path(&stack.tag())).unwrap();
    Outcome::of(
        desk.command(&["validate", "."])
            .current_dir(desk.path(&stack.tag())),
    )
    .success();
}

#[test]
fn what_is_no_release_folder_is_explained() {
    let desk = Desk::new();
    desk.write("file.tgz", "");
    assert_contains(
        &desk.run(&["validate", "absent"]).failure(),
        "cannot read absent: ",
    );
    assert_contains(
        &desk.run(&["validate", "file.tgz"]).failure(),
        "give the folder",
    );
    assert_eq!(desk.run(&["validate", "github://acme"]).status, Some(2));
}

#[test]
fn a_limit_names_the_flag_that_sets_it() {
    let desk = Desk::new();
    let release = desk.release(&Stack::multi_stage());
    for (flag, value) in [
        ("--max-asset-size", "200"),
        ("--max-unpacked-size", "1Ki"),
        ("--max-archive-files", "2"),
        ("--max-yaml-depth", "2"),
        ("--max-render-output", "100"),
    ] {
        let outcome = desk.run(&["validate", &release, flag, value]);
        assert_eq!(outcome.status, Some(1), "{flag}");
        assert_contains(&(outcome.stdout + &outcome.stderr), flag);
    }
}

#[test]
fn each_dependency_that_cannot_be_fetched_has_its_line() {
    let desk = Desk::new();
    desk.publish_network_chart();
    let chart = "apiVersion: v2\nname: storage\nversion: 1.0.0\ndependencies:
- {name: network, version: '>=1.0', repository: 'https://charts.example.org'}
- {name: network, version: 2.0.0, alias: next, repository: 'https://charts.example.org'}
- {name: absent, version: 1.0.0, repository: 'https://charts.example.org'}";
    let stack = Stack::multi_stage().with("cluster-addon/storage/Chart.yaml", chart);
    let report = desk.run(&["validate", &desk.release(&stack)]).stdout;
    assert_contains(&report, "storage/Chart.yaml:6: dependency network 2.0.0");
    assert_contains(&report, "storage/Chart.yaml:7: dependency absent 1.0.0");
    assert_contains(&report, "has 2 faults");
}

#[test]
fn a_private_release_on_github_is_checked_like_a_folder() {
    let (mut desk, github, stack) = (Desk::new(), GitHub::start(), broken());
    github
        .private("acme/stacks", "s3cret")
        .publish(&stack.tag(), stack.pack());
    let address = format!("github://acme/stacks/{}", stack.tag());
    desk.variables.push(("GITHUB_API_URL", github.api_url()));

    desk.variables.push(("GIT_ACCESS_TOKEN", "wr0ng".into()));
    let refusal = desk.run(&["validate", &address]).failure();
    assert!(!refusal.contains("wr0ng"), "{refusal}");

    desk.variables.push(("GIT_ACCESS_TOKEN", "s3cret\n".into()));
    assert_reports_all_faults(&desk.run(&["validate", &address]));
}
