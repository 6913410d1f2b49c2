use serde_json::json;

use super::*;

fn written_by_helm() -> Json {
    json!({
        "name": "dns", "namespace": "team", "version": 3,
        "info": {"first_deployed": "2026-01-01T00:00:00Z", "deleted": "", "status": "deployed", "notes": "Enjoy"},
        "chart": {
            "metadata": {"name": "dns", "version": "1.0.0", "apiVersion": "v2"},
            "lock": null, "values": null, "schema": null, "files": null,
            "templates": [{"name": "templates/a.yaml", "data": "YTogMQ=="}, {"name": "templates/empty", "data": null}],
        },
        "config": {"password": "hunter2"},
        "manifest": "---\n# Source: dns/templates/a.yaml\nkind: List\nitems: [{kind: A}, {kind: B}]\n---\n# nothing\n",
        "hooks": [{"path": "dns/templates/job.yaml", "manifest": "kind: Job", "events": ["pre-delete"], "last_run": {"phase": ""}}],
    })
}

fn fault(pointer: &str, value: Json) -> String {
    let mut record = written_by_helm();
    record["apply_method"] = "ssa".into();
    *record.pointer_mut(pointer).unwrap() = value;
    let objects = Record::decode(&pack(&record)).and_then(|it| it.objects(&Limits::default()));
    objects.err().unwrap().to_string()
}

#[test]
fn a_record_gives_its_objects_and_survives_being_written() {
    let record = Record::decode(&pack(&written_by_helm())).unwrap();
    let kinds = record.objects(&Limits::default()).unwrap().map(|part| {
        let kinds = part.into_iter().map(|it| it.object["kind"].clone());
        kinds.collect::<Json>()
    });
    assert_eq!(kinds, [json!(["A", "B"]), json!(["Job"])]);
    assert_eq!(record.chart.templates[0].data.0, b"a: 1");
    assert!(Record::decode(&record.encode()).unwrap() == record);
    let unpacked = BASE64_STANDARD.encode(written_by_helm().to_string());
    assert!(Record::decode(unpacked.as_bytes()).unwrap() == record);
}

#[test]
fn a_new_status_changes_nothing_else() {
    let changed = Record::with_status(&pack(&written_by_helm()), Status::Superseded).unwrap();
    let mut expected = written_by_helm();
    expected["info"]["status"] = "superseded".into();
    assert_eq!(changed, pack(&expected));
}

#[test]
fn a_fault_is_named_without_the_content() {
    for (pointer, value, expected) in [
        ("/version", json!("hunter2"), "unknown form: its version"),
        ("/info/status", json!("hunter2"), "its info.status"),
        ("/apply_method", json!("hunter2"), "its apply_method"),
        ("/chart/metadata/apiVersion", json!("v3"), "apiVersion"),
        ("", json!({"hunter2": 1}), "unknown form: its JSON"),
        ("/manifest", json!("a: *hunter2"), "is damaged: manifest"),
        ("/manifest", json!("hunter2"), "must be a map"),
    ] {
        let message = fault(pointer, value);
        assert!(message.contains(expected), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_record_that_unpacks_without_end_is_refused() {
    let mut packed = Vec::new();
    let spaces = std::io::repeat(b' ').take(MAX_UNPACKED_BYTES + 1);
    (GzEncoder::new(spaces, Compression::fast()).read_to_end(&mut packed)).unwrap();
    let decoded = Record::decode(BASE64_STANDARD.encode(packed).as_bytes());
    assert_eq!(decoded.err(), Some(RecordError::TooLarge));
}

#[test]
fn a_small_record_that_would_fill_the_memory_is_refused() {
    let many = format!("[{}0]", r#"{"":0},"#.repeat(400_000));
    let text = (written_by_helm().to_string()).replace(r#""hunter2""#, &many);
    let decoded = Record::decode(BASE64_STANDARD.encode(text).as_bytes());
    assert_eq!(decoded.err(), Some(RecordError::TooManyNodes));

    // In the manifest, JSON's escapes could hide the signs.
    let record = Record {
        manifest: many,
        ..Record::default()
    };
    assert_eq!(
        record.objects(&Limits::default()),
        Err(RecordError::TooManyNodes)
    );
}

#[test]
fn a_cut_or_changed_record_is_refused_or_is_still_the_same() {
    let whole = pack(&written_by_helm());
    let expected = Record::decode(&whole).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let mut data = whole.clone();
        let at = random.usize(..data.len());
        if random.bool() {
            data.truncate(at);
        } else {
            data[at] = random.alphanumeric() as u8;
        }
        assert!(Record::decode(&data).ok().is_none_or(|it| it == expected));
    }
}
