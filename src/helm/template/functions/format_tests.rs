//! Limits and properties of the functions that generate, encode and parse.

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::replay::tests::{day, render, try_render};
use crate::helm::template::Fault;
use crate::helm::template::generated::Generator;
use crate::limits::{Exceeded, Limits};

fn refusal(source: &str, limits: &Limits) -> Fault {
    let result = try_render(source, &Json::Null, &mut Generator::fresh(day(0)), limits);
    result.expect_err(source).cause.clone()
}

#[test]
fn what_would_not_fit_in_memory_is_refused() {
    const BYTES: u64 = 1 << 20;
    let shared =
        "{{ $v := repeat 1000 `x` }}{{ range until 40 }}{{ $v = dict `a` $v `b` $v }}{{ end }}";
    let deep = "{{ $v := repeat 20000 `x ` }}{{ range until 100 }}{{ $v = list $v }}{{ end }}";
    let sources = [
        "{{ randAlpha 1000000000000 }}".to_owned(),
        "{{ randBytes 1000000000000 }}".to_owned(),
        "{{ range until 1000 }}{{ $_ := randBytes 10000 }}{{ end }}".to_owned(),
        "{{ $_ := regexReplaceAll `` (repeat 9000 `a`) (repeat 9000 `b`) }}".to_owned(),
        "{{ $_ := regexReplaceAll `.+` (repeat 9000 `a`) (repeat 9000 `$0`) }}".to_owned(),
        "{{ regexMatch (repeat 900 `(a)`) `a` }}".to_owned(),
        "{{ $_ := fromJsonArray (print `[` (repeat 100000 `{},`) `1]`) }}".to_owned(),
        format!("{shared}{{{{ $_ := toJson $v }}}}"),
        format!("{shared}{{{{ $_ := toYaml $v }}}}"),
        format!("{shared}{{{{ $_ := toYamlPretty $v }}}}"),
        format!("{shared}{{{{ $_ := toToml $v }}}}"),
        format!("{deep}{{{{ $_ := toYaml $v }}}}"),
    ];
    let limits = Limits {
        render_alloc_bytes: BYTES,
        ..Limits::default()
    };
    for source in sources {
        assert_eq!(
            refusal(&source, &limits),
            Exceeded::RenderAlloc(BYTES).into(),
            "{source}"
        );
    }
}

#[test]
fn what_would_take_too_long_is_refused() {
    let limits = Limits {
        render_time: std::time::Duration::from_millis(50),
        ..Limits::default()
    };
    let sources = [
        "{{ range until 1000 }}{{ $_ := bcrypt `a` }}{{ end }}",
        "{{ regexMatch `[ab]{1000}c` (repeat 1000000 `a`) }}",
    ];
    for source in sources {
        assert_eq!(
            refusal(source, &limits),
            Exceeded::RenderTime(limits.render_time).into(),
            "{source}"
        );
    }
}

#[test]
fn what_nests_without_end_is_refused() {
    let limits = Limits::default();
    for writer in ["toJson", "toPrettyJson", "toYaml", "toYamlPretty", "toToml"] {
        let source = format!("{{{{ $map := dict }}}}{{{{ set $map `self` $map | {writer} }}}}");
        assert!(
            matches!(refusal(&source, &limits), Fault::ValueDepth(_)),
            "{writer}"
        );
    }
    assert!(matches!(
        refusal("{{ fromJson (repeat 99999 `[`) }}", &limits),
        Fault::ValueDepth(_)
    ));
    assert!(matches!(
        refusal("{{ fromYaml (repeat 999 `[`) }}", &limits),
        Fault::Exceeded(_)
    ));
    for pattern in ["repeat 99999 `(`", "print `a` (repeat 99999 `*(?i)`)"] {
        let fault = refusal(&format!("{{{{ regexFind ({pattern}) `a` }}}}"), &limits);
        assert!(fault.to_string().contains("nest deeper"), "{pattern}");
    }
    let toml = "{{ fromToml (print `a = ` (repeat 99999 `[`)) | keys }}";
    assert_eq!(
        render(toml, &Json::Null, &mut Generator::fresh(day(0))),
        "[Error]"
    );
}

/// What a template prints for some text, unless it refuses.
fn printed(source: &str, text: &str) -> Option<String> {
    try_render(
        source,
        &json!(text),
        &mut Generator::fresh(day(0)),
        &Limits::default(),
    )
    .ok()
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn json_is_read_as_another_parser_reads_it(text in r#"([\[\]{},: ]|"a":|"é\\n"|"|\\|null|true|-?[01]\.5|e){0,8}"#) {
        let ours = printed("{{ mustFromJson . | toJson }}", &text);
        let theirs = serde_json::from_str::<Json>(&text).ok();
        prop_assert_eq!(ours.map(|json| serde_json::from_str::<Json>(&json).unwrap()), theirs);
    }

    #[test]
    fn any_text_survives_each_encoding(text in any::<String>()) {
        for round_trip in [
            "{{ b64enc . | b64dec }}",
            "{{ b32enc . | b32dec }}",
            "{{ toJson . | mustFromJson }}",
            "{{ (dict `k` . | toToml | fromToml).k }}",
            "{{ encryptAES `key` . | decryptAES `key` }}",
            "{{ regexFind (regexQuoteMeta .) . }}",
            "{{ (dict `fragment` . | urlJoin | urlParse).fragment }}",
        ] {
            prop_assert_eq!(printed(round_trip, &text), Some(text.clone()), "{}", round_trip);
        }
    }

    #[test]
    fn replacing_each_match_with_itself_changes_nothing(pattern in r"([aé.*+?|()^$\[\]{}12,\\-]|\(\?i|\\[bBpwQx]){0,8}") {
        let replaced = printed("{{ regexReplaceAll . `aé 1,a` `$0` }}", &pattern);
        prop_assert!(replaced.is_none_or(|text| text == "aé 1,a"));
    }

    #[test]
    fn a_formatted_time_reads_back(seconds in -60_000_000_000_i64..250_000_000_000) {
        let layout = "`Mon Jan _2 3:04:05PM -07:00:00 2006`";
        let source = format!("{{{{ dateInZone {layout} (int64 .) `Asia/Tehran` | toDate {layout} | unixEpoch }}}}");
        prop_assert_eq!(printed(&source, &seconds.to_string()), Some(seconds.to_string()));
    }

    #[test]
    fn a_printed_duration_reads_back(nanoseconds: i64, shift in 0..63) {
        let duration = super::dates::Duration(nanoseconds >> shift);
        prop_assert_eq!(super::dates::Duration::parse(&duration.to_string()), Some(duration));
    }
}
