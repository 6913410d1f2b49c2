use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::Delivery::{HooksOnly, Partial, Restored, Whole};
use super::report::MAX_BYTES;
use super::*;
use crate::addon::render::software::RenderedCharts;
use crate::api::ChartVersion;
use crate::cluster::{Entry, ObjectId};

fn id(name: &str) -> ObjectId {
    ObjectId {
        name: name.into(),
        ..ObjectId::default()
    }
}

/// Renders `folder` at `version`, with objects that have the image `name:version`. Those in
/// `refused` keep what they had.
fn apply(
    state: &mut State,
    (folder, version): (&str, &str),
    (names, refused): (&[&str], &[&str]),
    delivery: Delivery,
) {
    state.rendered(folder, names.iter().map(|it| id(it)).collect());
    for name in names.iter().filter(|it| !refused.contains(it)) {
        let entry =
            json!({"kind": "", "name": name, "version": "v1", "receipt": {"sent": version}});
        (state.inventory).insert(serde_json::from_value::<Entry>(entry).unwrap());
    }
    let object = |name: &&str| RenderedObject {
        id: id(name),
        digest: Some(version.into()),
        images: vec![format!("{name}:{version}")],
        has_withheld: false,
    };
    let chart = ChartVersion {
        name: folder.into(),
        version: version.into(),
    };
    let rendered = RenderedSoftware {
        charts: RenderedCharts {
            chart,
            subcharts: Vec::new(),
        },
        objects: names.iter().map(object).collect(),
        found_at: Timestamp::now(),
    };
    state.note_software(folder, rendered, delivery);
}

/// Each chart as its version, its earlier versions, whether it is partial, and its images.
fn shown(state: &mut State) -> Json {
    state.drop_removed_software();
    let charts = state.report_software(&[]).charts.into_iter().map(|it| {
        let earlier: Vec<_> = it.earlier.iter().map(|it| &it.version).collect();
        let entry = json!([it.chart.version, earlier, it.partial, it.images]);
        (it.folder, entry)
    });
    charts.collect()
}

#[test]
fn the_record_follows_what_has_reached_the_cluster() {
    let (both, first): (&[&str], &[&str]) = (&["a", "b"], &["a"]);
    let one = json!(["1", [], false, ["a:1", "b:1"]]);
    let half = json!(["2", ["1"], true, ["a:2", "b:1"]]);
    let unpruned = json!(["3", ["1"], false, ["a:3", "b:1"]]);
    let mut state = State::new("uid");
    for (what, version, objects, delivery, expected) in [
        ("an install", "1", (both, &[][..]), Whole, &one),
        ("a hook holds it", "2", (both, both), HooksOnly, &one),
        ("a held chart", "1", (both, &[]), Restored, &one),
        ("half way", "2", (both, &["b"]), Partial, &half),
        ("held half way", "2", (both, &["b"]), Restored, &half),
        ("a revert", "1", (both, &[]), Whole, &one),
        ("b is dropped", "3", (first, &[]), Whole, &unpruned),
    ] {
        apply(&mut state, ("cni", version), objects, delivery);
        assert_eq!(shown(&mut state), json!({"cni": expected}), "{what}");
    }

    apply(&mut state, ("csi", "1"), (&["b"], &[]), Whole);
    let moved = json!({"cni": ["3", [], false, ["a:3"]], "csi": ["1", [], false, ["b:1"]]});
    assert_eq!(shown(&mut state), moved);

    // A revert or a prune uninstalls a chart before its objects are gone.
    state.uninstall(|chart| chart == "csi");
    assert_eq!(shown(&mut state), moved);
    state.inventory.forget(&id("b"));
    assert_eq!(shown(&mut state), json!({"cni": moved["cni"]}));
}

#[test]
fn a_chart_of_an_earlier_operator_is_named_until_it_is_recorded() {
    let mut state = State::new("uid");
    apply(&mut state, ("cni", "1"), (&["a", "b"], &[]), Whole);
    state.software.clear();
    apply(&mut state, ("cni", "2"), (&["a"], &["a"]), HooksOnly);
    let reported = state.report_software(&["cni", "csi"]);
    assert_eq!(json!(reported), json!({"unrecorded": ["cni", "csi"]}));

    apply(&mut state, ("cni", "1"), (&["a", "c"], &["c"]), Restored);
    assert_eq!(shown(&mut state), json!({"cni": ["1", [], true, ["a:1"]]}));
}

#[test]
fn a_record_that_is_too_large_says_so_and_keeps_every_chart() {
    let names: Vec<_> = (0..2000).map(|it| format!("{it:030}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let mut state = State::new("uid");
    apply(&mut state, ("huge", "1"), (&names, &[]), Whole);
    apply(&mut state, ("small", "1"), (&["a"], &[]), Whole);
    let reported = state.report_software(&[]);
    let bytes = json!(reported).to_string().len();
    assert!((MAX_BYTES - 512..=MAX_BYTES).contains(&bytes), "{bytes}");
    assert!(reported.truncated && reported.charts.len() == 2);
}
