use super::*;
use crate::release::fixture::{
    ADDON, CLASS, CLASS_TEMPLATE, Fixture, METADATA_TEXT, assert_starts, chart_file, name, tarball,
};
use crate::release::{Stage, name_from_asset, select_assets};

fn select(offered: &[&str]) -> Result<Vec<String>, Faults> {
    let offered: Vec<String> = offered.iter().map(|&asset| asset.to_owned()).collect();
    let metadata = Some(METADATA_TEXT.as_bytes());
    select_assets(&name(), metadata, &offered, &Limits::default())
}

#[test]
fn only_the_assets_of_the_form_are_selected() {
    let others = [
        "hashes.json",
        "demo-web-1-32-node-image-v3.tgz",
        "cluster-addon.tgz",
    ];
    let single = [METADATA, CLASS, ADDON, VALUES];
    let offered = [&others[..], &single].concat();
    assert_eq!(select(&offered).unwrap(), single);
    let offered = [&offered[..], &[STAGES]].concat();
    assert_eq!(select(&offered).unwrap(), [METADATA, CLASS, ADDON, STAGES]);
    let short = [METADATA, "cluster-class.tgz", "cluster-addon.tgz"];
    assert_eq!(select(&short).unwrap(), short);
}

#[test]
fn a_misnamed_class_asset_is_refused_with_both_names() {
    let misnamed = "demo-web-1-31-cluster-class-v3.tgz";
    let expected =
        format!("{CLASS}: expected this asset, but found {misnamed}; publish it under this name");
    let refused = select(&[METADATA, misnamed, ADDON]).unwrap_err();
    assert_eq!(refused.to_string(), expected);
    assert_eq!(
        Fixture::multi_stage().renamed(CLASS, misnamed).faults(),
        [expected]
    );
}

#[test]
fn a_misspelt_optional_asset_is_not_passed_over() {
    let refused = select(&[METADATA, CLASS, ADDON, "cluster-addon-values.yml"]).unwrap_err();
    let expected = format!("{VALUES}: expected this asset, but found cluster-addon-values.yml");
    assert_starts(&[refused.to_string()], &[&expected]);
}

#[test]
fn each_missing_asset_is_named() {
    assert_starts(
        &Fixture::single_chart().without("").faults(),
        &[
            "metadata.yaml: this asset is missing",
            &format!("{CLASS}: this asset is missing"),
            "demo-web-1-32-cluster-addon-<version>.tgz: this asset is missing",
        ],
    );
}

#[test]
fn a_class_asset_tells_the_name_of_its_release() {
    assert_eq!(name_from_asset(CLASS), Some(name()));
    assert_eq!(name_from_asset(ADDON), None);
    assert_eq!(name_from_asset("cluster-class.tgz"), None);
}

#[test]
fn a_single_chart_is_one_step_of_the_first_stage() {
    assert_eq!(Fixture::single_chart().findings(), Findings::default());
    let release = Fixture::single_chart().load();
    assert!(release.chart_names().eq(["cluster-addon"]));
    let steps = release.steps(Stage::AfterControlPlaneInitialized);
    assert!(steps.iter().map(|step| &step.name).eq(["cluster-addon"]));
    assert_eq!(release.steps(Stage::BeforeClusterUpgrade), []);
    assert_eq!(release.cluster_api_version(), Some("v1beta2"));
}

#[test]
fn tarballs_of_any_tool_hold_the_same_release() {
    let long = format!(".tgz/{}/", "long".repeat(30));
    for (fixture, charts) in [
        (Fixture::single_chart(), &["cluster-addon"][..]),
        (Fixture::multi_stage(), &["cni", "csi"]),
    ] {
        let from_macos = (fixture.clone())
            .class("._class", "\0\u{5}")
            .class("class/templates/._class.yaml", "\0\u{5}{{")
            .addon(".DS_Store", "\0");
        for variant in [
            fixture.clone().renamed(".tgz/", ".tgz/./"),
            fixture.clone().renamed(".tgz/", ".tgz/wrapper/"),
            fixture.clone().renamed(".tgz/", &long),
            fixture.renamed("/class/", "/").renamed("/addon/", "/"),
            from_macos,
        ] {
            assert_eq!(variant.findings(), Findings::default());
            assert_eq!(variant.load().chart_names().collect::<Vec<_>>(), charts);
        }
    }
}

#[test]
fn a_packaged_chart_is_not_filtered_again() {
    let fixture = Fixture::single_chart().class("class/.helmignore", "class.yaml");
    assert_eq!(fixture.findings(), Findings::default());
}

#[test]
fn a_tarball_of_the_other_form_is_explained() {
    assert_starts(
        &Fixture::multi_stage().without(STAGES).faults(),
        &[&format!(
            "{ADDON}: holds several charts (cni/, csi/), but the release has no"
        )],
    );
    let at_root = Fixture::single_chart().renamed("/addon/", "/");
    assert_starts(
        &at_root.with(STAGES, "addonStages: {}").faults(),
        &[&format!("{ADDON}: holds one chart at its root")],
    );
}

#[test]
fn what_would_not_be_read_gets_a_warning() {
    let ignored = Fixture::multi_stage().with(VALUES, "a: 1");
    assert_starts(&ignored.warnings(), &[&format!("{VALUES}: is not read")]);
    let odd = Fixture::single_chart()
        .addon("addon/overwrite.yaml", "a: 1")
        .addon("addon/Chart.yaml", &chart_file("echo", "v1"));
    assert_starts(
        &odd.warnings(),
        &[
            &format!("{ADDON}/addon/overwrite.yaml: is not read"),
            &format!("{ADDON}/addon/Chart.yaml:3: the addon chart has version v1, but"),
        ],
    );
}

#[test]
fn every_fault_is_reported_at_once_with_file_and_line() {
    let broken = Fixture::multi_stage()
        .with(METADATA, "versions:\n  clusterStack: [")
        .with(
            STAGES,
            "addonStages:\n  AfterClusterUpgrade:\n  - {name: ccm, action: apply}",
        )
        .class("class/Chart.yaml", &chart_file("some-class", "v2"))
        .addon("cni/overwrite.yaml", "a: 1\nb: {{ if }}")
        .addon("cni/templates/a.yaml", "\n\n{{ nosuch }}")
        .addon("cni/templates/b.yaml", "{{ end }}")
        .addon("csi/values.yaml", "a: 1\n b: 2");
    assert_starts(
        &broken.faults(),
        &[
            "metadata.yaml:",
            &format!(
                "{CLASS}/class/Chart.yaml:3: the class chart has version v2, but the release is v3"
            ),
            "clusteraddon.yaml:3: ",
            &format!("{ADDON}/cni/overwrite.yaml:2: "),
            &format!("{ADDON}/cni/templates/a.yaml:3: "),
            &format!("{ADDON}/cni/templates/b.yaml:1: "),
            &format!("{ADDON}/csi/values.yaml:2: "),
        ],
    );
    assert_eq!(broken.unbundled().err().unwrap().0.len(), 7);
}

#[test]
fn a_damaged_or_oversized_tarball_is_named() {
    let not_packed = Fixture::single_chart().without(CLASS).with(CLASS, "<html>");
    assert_eq!(not_packed.faults(), [format!("{CLASS}: not a gzip file")]);

    let limits = Limits {
        archive_files: 3,
        ..Limits::default()
    };
    let refused = Unbundled::load(&name(), &Fixture::multi_stage().assets(), &limits);
    let message = refused.err().unwrap().to_string();
    assert!(
        message.starts_with(ADDON) && message.contains("--max-archive-files"),
        "{message}"
    );
}

#[test]
fn the_class_chart_must_render_the_class_that_clusters_will_name() {
    let template = CLASS_TEMPLATE.replacen(".Release.Name", ".Chart.Name", 1);
    let misnamed = Fixture::single_chart().class("class/templates/class.yaml", &template);
    assert_starts(
        &misnamed.faults(),
        &[&format!(
            "{CLASS}/class: expected a ClusterClass named demo-web-1-32-v3, but found some-class-v3"
        )],
    );
}

fn depending(dependencies: &str) -> Fixture {
    let chart = format!("{}dependencies:\n{dependencies}", chart_file("echo", "v2"));
    (Fixture::multi_stage().addon("cni/Chart.yaml", &chart)).addon("csi/Chart.yaml", &chart)
}

const AGENT: &str = "- {name: agent, version: ^1.2, repository: 'https://example.org/'}\n";

fn complete_with_agent(version: &str, limits: &Limits) -> Result<Release, Faults> {
    let unbundled = Unbundled::load(&name(), &depending(AGENT).assets(), limits).unwrap();
    let packed = tarball([("agent/Chart.yaml", chart_file("agent", version).as_str())]);
    let fetched = unbundled.dependencies().into_iter().zip([packed]).collect();
    unbundled.complete(&fetched, limits)
}

#[test]
fn a_dependency_is_asked_for_once_and_only_if_it_is_not_bundled() {
    let aliased = AGENT.replace('}', ", alias: second}");
    let wanted = depending(&format!("{AGENT}{aliased}")).unbundled().unwrap();
    let wanted: Vec<_> = wanted
        .dependencies()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(wanted, ["agent ^1.2 from https://example.org"]);

    let bundled = depending(AGENT)
        .addon("cni/charts/agent/Chart.yaml", &chart_file("agent", "1.2.0"))
        .addon("csi/charts/agent/Chart.yaml", &chart_file("agent", "1.2.0"));
    assert_eq!(bundled.unbundled().unwrap().dependencies(), []);
}

#[test]
fn a_fetched_dependency_must_be_the_one_asked_for() {
    let limits = Limits::default();
    complete_with_agent("1.4.0", &limits).unwrap();
    assert_eq!(
        complete_with_agent("2.0.0", &limits)
            .unwrap_err()
            .to_string(),
        "dependency agent ^1.2 from https://example.org: \
         the repository served agent 2.0.0 in its place"
    );
}

#[test]
fn dependencies_count_against_the_limits_of_their_asset() {
    let limits = Limits {
        archive_files: 5,
        ..Limits::default()
    };
    let refused = complete_with_agent("1.4.0", &limits)
        .unwrap_err()
        .to_string();
    assert!(refused.contains("--max-archive-files"), "{refused}");
}

#[test]
fn a_dependency_that_cannot_be_fetched_is_refused_by_name() {
    let local = "- name: shared\n  version: 1.0.0\n  repository: file://../shared\n";
    let refused = depending(&format!("{AGENT}{local}"))
        .unbundled()
        .err()
        .unwrap();
    let expected = format!("{ADDON}/cni/Chart.yaml:8: the dependency shared is not in charts/");
    assert_starts(&[refused.to_string()], &[&expected]);
}
