use serde_json::json;

use super::*;
use crate::addon::{FieldChange, Verb};
use crate::cluster::ObjectId;
use crate::key::Key;
use crate::rollout::Position;

/// A cluster with this name and host, which gets a ConfigMap with these values.
fn previewed(name: &str, host: &str, values: &[String]) -> Previewed {
    let field = |value: &String| FieldChange {
        is_added: true,
        path: "data.a".into(),
        value: value.clone(),
    };
    let object = |name: String| ObjectChange {
        action: Verb::Add,
        id: ObjectId {
            kind: "ConfigMap".into(),
            name,
            ..ObjectId::default()
        },
        restarts: false,
        fields: values.iter().map(field).collect(),
    };
    let mut objects = vec![object(format!("{name}-config")), object("middle".into())];
    objects.sort_by(|a, b| a.id.cmp(&b.id));
    let cluster =
        json!({"metadata": {"name": name}, "spec": {"controlPlaneEndpoint": {"host": host}}});
    let infrastructure = json!({"status": {"network": {"subnets": [{"id": format!("{host}f")}]}}});
    Previewed {
        change: Change {
            objects,
            ..Change::default()
        },
        notes: Vec::new(),
        own_names: OwnNames::of(&cluster, Some(&infrastructure)),
    }
}

/// Each cluster is its name, its host, and its values with `|` between them.
fn grouped(clusters: &[(&str, &str, &str)]) -> Vec<Group> {
    let mut groups = Groups::default();
    for (index, (name, host, values)) in clusters.iter().enumerate() {
        let values: Vec<_> = values.split('|').map(String::from).collect();
        groups.add(index, previewed(name, host, &values));
    }
    groups.finish()
}

fn members(groups: &[Group]) -> Vec<Vec<usize>> {
    (groups.iter().map(|it| it.members.iter().copied().collect())).collect()
}

#[test]
fn changes_that_differ_only_in_own_names_and_addresses_are_equal() {
    let groups = grouped(&[
        (
            "prod",
            "10.0.0.1",
            "mode prod|https://10.0.0.1/prod|10.0.0.1f",
        ),
        (
            "alpha",
            "10.0.0.2",
            "mode prod|https://10.0.0.2/alpha|10.0.0.2f",
        ),
        (
            "zeta",
            "10.0.0.3",
            "mode prod|https://10.0.0.3/zeta|10.0.0.3f",
        ),
        (
            "other",
            "10.0.0.4",
            "mode prod|https://10.0.0.44/other|10.0.0.4f",
        ),
    ]);
    assert_eq!(members(&groups), [vec![0, 1, 2], vec![3]]);
    let shown = &groups[0].change.objects[1];
    assert_eq!(shown.id.name, "<cluster>-config");
    let values = shown.fields.iter().map(|it| &it.value);
    assert!(values.eq(["mode prod", "https://<address>/<cluster>", "<address>"]));
    let beyond = groups[1].beyond(&groups[0]);
    assert_eq!(beyond[0].0.fields.len(), 1);
    assert_eq!(beyond[0].0.fields[0].value, "https://10.0.0.44/other");
}

#[test]
fn a_cluster_that_is_named_like_an_object_stays_with_the_others() {
    let groups = grouped(&[
        ("alpha", "h", "1"),
        ("middle", "h", "1"),
        ("zeta", "h", "1"),
    ]);
    assert_eq!(members(&groups), [[0, 1, 2]]);
}

#[test]
fn there_is_a_limit_to_the_groups() {
    let mut groups = Groups::default();
    for index in 0..MAX_GROUPS + 10 {
        let previewed = Previewed {
            change: Change::none(Outcome::Refused, index),
            notes: Vec::new(),
            own_names: OwnNames::default(),
        };
        groups.add(index, previewed);
    }
    let last = groups.finish().remove(0);
    assert_eq!(
        (last.change.outcome, last.members.len()),
        (Outcome::Refused, 10)
    );
}

#[test]
fn what_is_cut_off_still_tells_changes_apart() {
    let (many, long) = ("x|".repeat(100), "x ".repeat(1000));
    for start in [many, long] {
        let values = ["c1", "c2", "other"].map(|end| format!("{start}{end}"));
        let groups = grouped(&[
            ("c1", "h", &values[0]),
            ("c2", "h", &values[1]),
            ("c", "h", &values[2]),
        ]);
        assert_eq!(members(&groups), [vec![0, 1], vec![2]]);
        assert!(groups[0].change.texts().map(String::len).sum::<usize>() < 1000);
    }
}

#[test]
fn a_group_is_covered_only_by_an_equal_change_in_an_earlier_wave() {
    let forecast = |wave: &str| Forecast {
        wave: wave.into(),
        wave_index: usize::from(wave == "prod"),
        cluster: Key::new("", ""),
        from: Position::default(),
        steps: Vec::new(),
        when: String::new(),
        problem: None,
        has_moved: false,
        dry_run: None,
    };
    let groups = grouped(&[("a", "h", "1"), ("b", "h", "1"), ("c", "h", "2")]);
    let mut forecasts = ["dev", "prod", "prod"].map(forecast);
    let (canary, uncovered) = (Some(Coverage::Canary), Some(Coverage::Uncovered));
    assert_eq!(coverage(&groups, &forecasts), [canary, uncovered]);
    assert_eq!(
        coverage(&groups, &["prod"; 3].map(forecast)),
        [uncovered, uncovered]
    );
    forecasts[0].steps = vec![Position::default(); 2];
    assert_eq!(coverage(&groups, &forecasts)[1], Some(Coverage::Unknown));
    (forecasts[0].steps, forecasts[0].has_moved) = (Vec::new(), true);
    assert_eq!(coverage(&groups, &forecasts)[1], Some(Coverage::Unknown));
    assert_eq!(
        coverage(&groups, &["dev"; 3].map(forecast)),
        [canary, canary]
    );
}
