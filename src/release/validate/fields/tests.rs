use serde_json::json;

use super::*;

fn found(object: &Json, may_be_newer: bool) -> Vec<String> {
    messages(object, &Crds::among([]), may_be_newer)
}

#[test]
fn for_a_newer_kubernetes_only_misspelt_and_misplaced_fields_are_named() {
    let spec = json!({"hostNetwrok": true, "replicas": 1, "somethingNew": 1});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    assert_eq!(found(&pod, false).len(), 3);
    let [misspelt, misplaced] = &found(&pod, true)[..] else {
        panic!("expected two warnings");
    };
    assert!(misspelt.ends_with("unless a later version has it; did you mean hostNetwork?"));
    assert!(misplaced.starts_with("Pod a: spec.replicas is unknown"));
}

#[test]
fn only_a_hook_may_leave_its_name_to_the_server() {
    let hook = json!({"helm.sh/hook": "post-install"});
    for (metadata, warnings) in [
        (json!({"generateName": "a-", "annotations": hook}), 0),
        (json!({"generateName": "a-"}), 1),
        (json!({"annotations": hook}), 1),
        (json!("a"), 1),
    ] {
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata});
        assert_eq!(found(&job, false).len(), warnings, "{job}");
    }
}

#[test]
fn an_object_gives_a_bounded_number_of_warnings() {
    let mut map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    for index in 0..1000 {
        map[format!("key{index}")] = json!("outdented");
    }
    assert_eq!(found(&map, false).len(), MAX_WARNINGS_PER_OBJECT);
}
