use super::*;

/// Each word is a Node's letter, which is also its age, and then `+` if it is ready or `x` if it is leaving.
fn lost(looks: &[&str]) -> String {
    let node = |word: &str| Node {
        name: word[..1].into(),
        created: Timestamp::from_second(word.as_bytes()[0].into()).unwrap(),
        unready: (!word.ends_with('+')).then(String::new),
        is_leaving: word.ends_with('x'),
    };
    let mut known = KnownNodes::default();
    let mut found = looks.iter().map(|look| {
        let nodes: Vec<_> = look.split(' ').map(node).collect();
        known.note(&nodes).iter().map(|it| &*it.name).collect()
    });
    found.by_ref().fold(String::new(), |_, last| last)
}

#[test]
fn only_a_node_that_was_ready_and_is_not_leaving_counts() {
    for (looks, expected) in [
        (&["a+ b+", "a+ b"][..], "b"),
        (&["a+ b+", "a+ b", "a+ b"], "b"),
        (&["a+ b", "a+ b"], ""),
        (&["a+ b", "a+ b+", "a+ b"], "b"),
        (&["a+", "a+ b", "a+ b"], ""),
        (&["a+", "a+ b+", "a b"], "ab"),
        (&["a+ b+", "a+ bx"], ""),
        (&["a+ b+", "a+"], ""),
    ] {
        assert_eq!(lost(looks), expected, "{looks:?}");
    }
}

#[test]
fn a_change_matters_until_it_is_known_to_leave_the_substance_as_it_first_was() {
    let (mut evidence, id) = (Evidence::default(), ObjectId::default());
    let mut write = |before: &str, after: Option<&str>| {
        evidence.announce(&id, Some(before.into()), false);
        let change = evidence.change_mut(&id).unwrap();
        change.after = after.map(Into::into);
        (change.matters(), change.has_mattered())
    };
    assert_eq!(write("good", Some("good")), (false, false));
    assert_eq!(write("good", None), (true, true));
    assert_eq!(write("good", Some("good")), (false, false));
    assert_eq!(write("good", Some("bad")), (true, true));
    assert_eq!(write("bad", Some("bad")), (true, true));
    assert_eq!(write("bad", Some("good")), (false, true));
}

fn id(name: &str) -> ObjectId {
    ObjectId {
        name: name.into(),
        ..ObjectId::default()
    }
}

fn write(evidence: &mut Evidence, name: &str, live: Option<&str>, after: &str) {
    evidence.announce(&id(name), live.map(Into::into), live.is_none());
    evidence.change_mut(&id(name)).unwrap().after = Some(after.into());
}

fn open(evidence: &Evidence) -> String {
    evidence.open_changes().map(|it| &*it.id.name).collect()
}

/// An update has changed `early` in its trial and `late` after it, each from 1 to 2, and has failed.
fn after_damage() -> Evidence {
    let (mut failed, mut next) = (Evidence::default(), Evidence::default());
    write(&mut failed, "early", Some("1"), "2");
    failed.arrive(BTreeMap::new(), 0);
    write(&mut failed, "late", Some("1"), "2");
    next.inherit_damage(&failed);
    next
}

#[test]
fn the_next_update_proves_only_what_the_failed_one_has_not() {
    let mut next = after_damage();
    assert_eq!(open(&next), "");
    assert!(next.changes.iter().all(Change::has_mattered));
    next.arrive(BTreeMap::new(), 0);
    assert_eq!(open(&next), "late");
}

#[test]
fn the_next_update_proves_a_return_to_the_earlier_content() {
    let mut next = after_damage();
    write(&mut next, "early", Some("2"), "1");
    assert_eq!(open(&next), "early");
    next.arrive(BTreeMap::new(), 0);
    write(&mut next, "late", Some("2"), "1");
    assert_eq!(open(&next), "late");
}

#[test]
fn an_object_that_is_made_again_is_a_new_change() {
    let mut next = after_damage();
    write(&mut next, "early", None, "2");
    assert_eq!(open(&next), "early");
    assert!(next.changes.get(&id("early")).unwrap().is_new);
}

fn with_broken(names: &[&str]) -> Evidence {
    with_broken_at(Timestamp::UNIX_EPOCH, names)
}

fn with_broken_at(update: Timestamp, names: &[&str]) -> Evidence {
    let mut evidence = Evidence {
        update,
        ..Evidence::default()
    };
    let ailing = |name: &&str| Ailing {
        id: id(name),
        generation: 1,
        readiness: Readiness::default(),
        update,
    };
    evidence.baseline.ailing = names.iter().map(ailing).collect();
    evidence.baseline.nodes.never_ready = names.iter().map(|&it| it.into()).collect();
    evidence
}

#[test]
fn an_ailing_workload_that_was_stored_as_a_pair_is_read() {
    let read: Baseline =
        serde_json::from_value(serde_json::json!({"ailing": [[id("app"), 1]]})).unwrap();
    assert_eq!(read.ailing, with_broken(&["app"]).baseline.ailing);
}

#[test]
fn a_pod_that_broke_in_the_second_of_the_update_was_not_broken_before() {
    let evidence = with_broken_at(Timestamp::from_millisecond(10_200).unwrap(), &["app"]);
    let was_broken = |workload, second| {
        evidence.was_broken_before(&id(workload), Timestamp::from_second(second).unwrap())
    };
    assert!(was_broken("app", 9));
    assert!(!was_broken("app", 10) && !was_broken("app", 11) && !was_broken("other", 9));
}

#[test]
fn a_later_update_excuses_no_pod_that_an_earlier_one_has_broken() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let [failed, mut after_revert, mut after_damage] =
        [10, 20, 30].map(|second| with_broken_at(at(second), &["app"]));
    after_revert.inherit_revert(&failed);
    after_damage.inherit_damage(&failed);
    after_damage.arrive(BTreeMap::new(), 0);
    for evidence in [after_revert, after_damage] {
        assert!(evidence.was_broken_before(&id("app"), at(5)));
        assert!(!evidence.was_broken_before(&id("app"), at(15)));
    }
}

#[test]
fn what_breaks_after_a_reverted_trial_is_no_part_of_an_older_damage() {
    let (mut reverted, mut next) = (
        with_broken(&["damaged"]),
        with_broken(&["damaged", "other"]),
    );
    reverted.inherit_damage(&Evidence {
        machines_since: Some(Timestamp::UNIX_EPOCH),
        ..Evidence::default()
    });
    next.inherit_old_damage(&reverted);
    next.arrive(BTreeMap::new(), 0);
    assert_eq!(next.baseline, with_broken(&["other"]).baseline);
    assert_eq!(next.machines_since, None);
}

#[test]
fn what_has_recovered_and_broken_again_is_judged_by_its_later_record() {
    let mut reverted = Evidence::default();
    reverted.inherit_damage(&with_broken(&["app"]));
    let mut next = with_broken_at(Timestamp::MAX, &["app"]);
    let later = next.baseline.ailing.clone();
    next.inherit_old_damage(&reverted);
    next.arrive(BTreeMap::new(), 0);
    assert_eq!(next.baseline.ailing, later);
}

#[test]
fn a_pod_that_has_started_after_a_revert_is_never_of_its_trial() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let (mut reverted, mut next) = (Evidence::default(), Evidence::default());
    reverted
        .evictions
        .push(Eviction::new(&id("reader"), at(1), ("", "")));
    next.inherit_damage(&reverted);
    assert_eq!(next.evictions, []);
    assert_eq!(reverted.undone_trials(&id("reader"), at(1)), []);
    assert_eq!(reverted.undone_trials(&id("other"), at(2)), []);
    assert_eq!(reverted.undone_trials(&id("reader"), at(3)), [at(1)..at(3)]);
    for inherit in [Evidence::inherit_revert, Evidence::inherit_damage] {
        let mut next = Evidence::default();
        inherit(&mut next, &reverted);
        assert_eq!(next.undone_trials(&id("reader"), at(9)), [at(1)..at(3)]);
    }
}

#[test]
fn a_late_revert_spares_the_pods_that_have_started_since_the_trial() {
    let mut evidence = Evidence::default();
    let eviction = Eviction::new(&id("reader"), Timestamp::UNIX_EPOCH, ("", ""));
    evidence.evictions.push(eviction);
    evidence.arrive(BTreeMap::new(), 0);
    assert_eq!(evidence.undone_trials(&id("reader"), Timestamp::MAX), []);
}

#[test]
fn what_has_recovered_since_before_a_damage_is_not_excused_again() {
    let mut next = with_broken(&["still"]);
    next.inherit_damage(&with_broken(&["recovered", "still"]));
    next.arrive(BTreeMap::new(), 0);
    assert_eq!(next.baseline, with_broken(&["still"]).baseline);
}
