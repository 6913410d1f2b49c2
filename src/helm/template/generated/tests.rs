use jiff::SignedDuration;

use super::ledger::SPARE_BYTES;
use super::*;

const SECRET: &str = "app/templates/secret.yaml";
const OTHER: &str = "app/templates/other.yaml";

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * number)
}

/// The generator of the next render, with the ledger passed through its stored form.
fn next(generator: Generator, today: i64) -> Generator {
    let stored = serde_json::to_vec(&generator.into_ledger()).expect("a ledger serializes");
    let ledger = serde_json::from_slice(&stored).expect("a stored ledger loads");
    Generator::replaying(ledger, day(today))
}

fn call<'a>(template: &'a str, function: &'a str, arguments: &'a [&'a [u8]]) -> Call<'a> {
    Call {
        template,
        function,
        arguments,
    }
}

fn text(generator: &mut Generator, template: &str, argument: &str, new: &str) -> String {
    generator
        .text::<LedgerFull>(&call(template, "random", &[argument.as_bytes()]), || {
            Ok(new.to_owned())
        })
        .expect("there is room")
}

/// Asks for a certificate, and tells which one came: `new` names the one that would be issued.
fn certificate(generator: &mut Generator, file: &str, role: Role, days: i64, new: &str) -> String {
    let issue = |now| {
        Ok::<_, LedgerFull>(Certificate {
            pem: new.to_owned(),
            key_pem: "key".to_owned(),
            facts: Facts {
                role,
                common_name: "name".to_owned(),
                fingerprint: Digest::of([new.as_bytes()]),
                not_before: now,
                not_after: now + SignedDuration::from_hours(24 * days),
            },
        })
    };
    let function = format!("{role:?}");
    let issued = generator.certificate(&call(file, &function, &[]), issue);
    issued.expect("there is room").pem
}

#[test]
fn values_replay_by_file_arguments_and_occurrence_whatever_the_order() {
    let mut first = Generator::fresh(day(0));
    text(&mut first, SECRET, "8", "a");
    text(&mut first, SECRET, "8", "b");
    text(&mut first, SECRET, "9", "c");
    text(&mut first, OTHER, "8", "d");

    let mut second = next(first, 1);
    let calls = [
        ("db/templates/secret.yaml", "8"),
        (OTHER, "8"),
        (SECRET, "9"),
        (SECRET, "8"),
        (SECRET, "8"),
        (SECRET, "8"),
    ];
    let replayed = calls.map(|(file, argument)| text(&mut second, file, argument, "new"));
    assert_eq!(replayed, ["new", "d", "c", "a", "b", "new"]);
}

#[test]
fn the_clock_replays_and_the_ledger_stays_equal() {
    let now = call(SECRET, "now", &[]);
    let mut first = Generator::fresh(day(3));
    first.now(&now).unwrap();
    text(&mut first, SECRET, "8", "unused later");
    let ledger = first.into_ledger();

    let mut second = Generator::replaying(ledger.clone(), day(9));
    assert_eq!(second.now(&now), Ok(day(3)));
    assert_eq!(second.into_ledger(), ledger);
}

#[test]
fn a_leaf_is_renewed_in_the_last_third_of_its_life() {
    let mut generator = Generator::fresh(day(0));
    certificate(&mut generator, SECRET, Role::Leaf, 90, "first");
    for (today, expected, renewal) in [(59, "first", 60), (60, "day 60", 120), (61, "day 60", 120)]
    {
        generator = next(generator, today);
        let new = format!("day {today}");
        let issued = certificate(&mut generator, SECRET, Role::Leaf, 90, &new);
        assert_eq!(issued, expected);
        assert_eq!(generator.next_renewal(), Some(day(renewal)));
    }
    assert_eq!(next(generator, 62).next_renewal(), None, "no longer in use");
}

#[test]
fn a_leaf_that_was_born_expired_is_not_renewed_for_ever() {
    let mut first = Generator::fresh(day(0));
    certificate(&mut first, SECRET, Role::Leaf, 0, "first");
    let mut second = next(first, 1);
    assert_eq!(
        certificate(&mut second, SECRET, Role::Leaf, 0, "new"),
        "first"
    );
    assert_eq!(second.next_renewal(), None);
}

#[test]
fn an_authority_is_reported_and_replayed_at_any_age() {
    let mut generator = Generator::fresh(day(0));
    certificate(&mut generator, SECRET, Role::Authority, 1000, "first");
    for (today, expiring) in [(909, 0), (910, 1), (2000, 1)] {
        generator = next(generator, today);
        let issued = certificate(&mut generator, SECRET, Role::Authority, 1000, "new");
        assert_eq!(issued, "first");
        let ending = (generator.authorities()).filter(|it| it.is_about_to_expire(day(today)));
        assert_eq!(ending.count(), expiring);
        assert_eq!(generator.next_renewal(), None);
    }
}

#[test]
fn an_authority_follows_its_call_to_another_file_of_the_same_chart() {
    let mut first = Generator::fresh(day(0));
    certificate(&mut first, SECRET, Role::Authority, 9, "first");

    let mut second = next(first, 1);
    let files = ["app/charts/db/templates/secret.yaml", OTHER, OTHER];
    let issued = files.map(|file| certificate(&mut second, file, Role::Authority, 9, "new"));
    assert_eq!(issued, ["new", "first", "new"]);
}

#[test]
fn unused_entries_are_bounded_and_authorities_outlast_them() {
    let mut generator = Generator::fresh(day(0));
    certificate(&mut generator, SECRET, Role::Authority, 9, "first");
    for today in 1..200 {
        generator = next(generator, today);
        text(
            &mut generator,
            SECRET,
            &today.to_string(),
            &"x".repeat(1000),
        );
    }
    let ledger = next(generator, 200).into_ledger();
    assert!(serde_json::to_vec(&ledger).unwrap().len() <= SPARE_BYTES);

    let mut last = Generator::replaying(ledger, day(200));
    assert_eq!(text(&mut last, SECRET, "1", "new"), "new");
    assert_eq!(text(&mut last, SECRET, "199", "new").len(), 1000);
    assert_eq!(
        certificate(&mut last, SECRET, Role::Authority, 9, "new"),
        "first"
    );
}

#[test]
fn only_a_replayed_render_must_fit_a_secret() {
    let ask = |mut generator: Generator| {
        let huge = || Ok("x".repeat(LEDGER_BYTES));
        generator.text(&call(SECRET, "random", &[]), huge).err()
    };
    let replaying = Generator::replaying(Ledger::default(), day(0));
    assert_eq!(ask(replaying), Some(LedgerFull));
    assert_eq!(ask(Generator::fresh(day(0))), None);
}

#[test]
fn arguments_are_not_stored_and_values_are_not_logged() {
    let mut generator = Generator::fresh(day(0));
    text(&mut generator, SECRET, "the-argument", "the-value");
    assert!(!format!("{generator:?}").contains("the-value"));
    let ledger = generator.into_ledger();
    assert_eq!(format!("{ledger:?}"), "Ledger(1 entries)");
    assert!(
        !serde_json::to_string(&ledger)
            .unwrap()
            .contains("the-argument")
    );
}

#[test]
fn a_ledger_of_another_format_is_refused() {
    let load = |version| format!(r#"{{"version":"{version}","charts":{{}},"entries":{{}}}}"#);
    assert!(serde_json::from_str::<Ledger>(&load(1)).is_ok());
    assert!(serde_json::from_str::<Ledger>(&load(2)).is_err());
}

/// One render in which each chart asks for a password. A new one is named for its folder.
fn passwords(generator: &mut Generator, folders: &[&str]) -> Vec<String> {
    let file = |folder| format!("{folder}/templates/secret.yaml");
    let files: Vec<_> = folders.iter().map(file).collect();
    generator.locate_charts(files.iter().map(String::as_str));
    let calls = files.iter().zip(folders);
    let passwords = calls.map(|(file, folder)| text(generator, file, "8", folder));
    passwords.collect()
}

#[test]
fn a_chart_keeps_its_values_when_it_moves() {
    let mut generator = Generator::fresh(day(0));
    for folder in [
        "old/charts/db",
        "new/charts/db",
        "a/charts/templates/charts/db",
        "db",
    ] {
        generator = next(generator, 1);
        assert_eq!(passwords(&mut generator, &[folder]), ["old/charts/db"]);
    }
}

#[test]
fn charts_of_one_name_keep_their_own_values() {
    let [a, b, c] = [
        "top/charts/a/charts/db",
        "top/charts/b/charts/db",
        "top/charts/c/charts/db",
    ];
    let renamed = [c, b, a].map(|folder| folder.replace("top", "new"));
    let renamed = renamed.each_ref().map(String::as_str);
    let mut generator = Generator::fresh(day(0));
    for (folders, expected) in [
        (&[a, b][..], &[a, b][..]),
        (&[b], &[b]),
        (&[b, a], &[b, a]),
        // The newcomer asks first, and all have moved.
        (&renamed, &[renamed[0], b, a]),
    ] {
        generator = next(generator, 1);
        assert_eq!(passwords(&mut generator, folders), expected);
    }
}

#[test]
fn a_values_template_keeps_its_values_in_the_next_version() {
    let mut first = Generator::fresh(day(0));
    text(&mut first, "addon-v1.tgz/cni/overwrite.yaml", "8", "old");
    let file = "addon-v2.tgz/cni/overwrite.yaml";
    assert_eq!(text(&mut next(first, 1), file, "8", "new"), "old");
}

#[test]
fn merged_ledgers_replay_the_charts_of_each() {
    let ledgers = [&["a/charts/db"][..], &["b/charts/db", "b/charts/web"]].map(|folders| {
        let mut generator = Generator::fresh(day(0));
        passwords(&mut generator, folders);
        generator.into_ledger()
    });
    let mut generator = Generator::replaying(Ledger::merged(ledgers), day(1));
    let replayed = passwords(&mut generator, &["c/charts/db", "c/charts/web"]);
    assert_eq!(replayed, ["a/charts/db", "b/charts/web"]);
}
