//! The expected values are what Helm 3.19 gives.

use std::io;

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::limits::Limits;

fn read(text: &str) -> Result<Json, Error> {
    parse(text, &Limits::default())
}

fn cause(text: &str) -> Cause {
    read(text).unwrap_err().cause
}

#[test]
fn scalars_follow_yaml_1_1() {
    let cases = [
        (
            "[y, No, on, OFF, tRUE, ~, Null]",
            json!([true, false, true, false, "tRUE", null, null]),
        ),
        (
            "[0644, 0o17, 08, 0x1F, -0b11, 1_000, +1]",
            json!([420, 15, 8, 31, -3, 1000, 1]),
        ),
        (
            "[1., 1e3, +.5, .5_0, ._5, 1e999, +inf]",
            json!([1, 1000, 0.5, 0.5, "._5", "1e999", "+inf"]),
        ),
        (
            "[1:30, 2001-01-02, 1.2.3, '1', \"no\"]",
            json!(["1:30", "2001-01-02", "1.2.3", "1", "no"]),
        ),
        (
            "[!!str 1, !!int '3', !x 1, ! 1, !!binary aGk=]",
            json!(["1", 3, "1", "1", "hi"]),
        ),
        ("18446744073709551615", json!(u64::MAX)),
        ("a: |\n  x", json!({"a": "x"})),
        (
            r#"["it\'s \"\'", 'a\', "\'"]"#,
            json!(["it's \"'", "a\\", "'"]),
        ),
        (r#""a\\/""#, json!("a\\/")),
        ("# nothing", json!(null)),
        ("a: 1\n---\n[", json!({"a": 1})),
    ];
    for (text, expected) in cases {
        assert_eq!(read(text), Ok(expected), "{text}");
    }
}

#[test]
fn values_have_only_floats() {
    assert_eq!(
        parse_values("[1, 0x10]", &Limits::default()),
        Ok(json!([1.0, 16.0]))
    );
}

#[test]
fn keys_become_strings_and_the_last_one_wins() {
    assert_eq!(
        read("{a: 1, a: 2, no: 3, 0x10: 4, 3.14159265358979: 5, 1e10: 6, &k b: 7, *k : 8}"),
        Ok(json!({"a": 2, "false": 3, "16": 4, "3.1415927": 5, "1e+10": 6, "b": 8}))
    );
}

#[test]
fn merged_keys_replace_earlier_ones_only() {
    assert_eq!(
        read("[&m {a: 2, b: 2}, {a: 1, <<: [*m, {b: 3, c: 3}], c: 9, '<<': 0}]").unwrap()[1],
        json!({"a": 2, "b": 2, "c": 9, "<<": 0})
    );
}

#[test]
fn what_helm_refuses_is_refused() {
    assert_eq!(cause("~: 1"), Cause::Key);
    assert_eq!(cause("{{a}}: 1"), Cause::Key);
    assert_eq!(cause("a: .inf"), Cause::NotFinite);
    assert_eq!(cause("<<: 1"), Cause::Merge);
    assert_eq!(cause("[&a 1, &a [*a]]"), Cause::UnknownAnchor);
    assert_eq!(cause("!!int x"), Cause::Tag("int".into()));
    assert!(matches!(cause("é: \"\\/\""), Cause::Syntax(_)));
}

#[test]
fn errors_have_a_place() {
    assert_eq!(
        read("a: 1\nb: c: d").unwrap_err().to_string(),
        "line 2, column 5: mapping values are not allowed in this context"
    );
    let place = Some(Position { line: 2, column: 4 });
    assert_eq!(read("é: 1\nb: \u{1}").unwrap_err().position, place);
    assert_eq!(decode(b"a: 1\nb: \xFF").unwrap_err().position, place);
}

#[test]
fn nesting_is_limited_also_through_aliases() {
    let nested = |depth, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    let too_deep = Cause::Limit(Exceeded::YamlDepth(200));
    assert!(read(&nested(200, "")).is_ok());
    assert_eq!(cause(&nested(201, "")), too_deep);
    assert_eq!(cause(&"[".repeat(1 << 20)), too_deep);
    assert_eq!(
        cause(&format!("[&a {}, {}]", nested(150, ""), nested(50, "*a"))),
        too_deep
    );
}

#[test]
fn aliases_cannot_multiply_nodes_or_bytes() {
    let limits = Limits {
        yaml_nodes: 10_000,
        ..Limits::default()
    };
    let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    let laughs = "- &a0 x\n".to_owned() + &(0..9).map(level).collect::<String>();
    let long = format!("[&a {}, {}]", "x".repeat(1 << 16), "*a,".repeat(20));
    for text in [laughs, long] {
        let expected = Cause::Limit(Exceeded::YamlNodes(10_000));
        assert_eq!(parse(&text, &limits).unwrap_err().cause, expected);
        assert_eq!(check_limits(&text, &limits).unwrap_err().cause, expected);
    }
}

#[test]
fn an_outline_keeps_anchors_and_faults_of_the_rest() {
    let outline = |text| BatchParser::new(&Limits::default()).parse_outline(text, |key| key == "b");
    assert_eq!(
        outline("{a: [&x {c: 1}], b: *x}"),
        Ok(json!({"b": {"c": 1}}))
    );
    assert_eq!(outline("{a: {~: 1}, b: 1}").unwrap_err().cause, Cause::Key);
}

#[test]
fn a_series_shares_the_allowance_for_aliases() {
    let limits = Limits {
        yaml_nodes: 5,
        ..Limits::default()
    };
    let mut batch = BatchParser::new(&limits);
    let accepted = [(); 3].map(|()| batch.parse_all("[&a x, *a]").is_ok());
    assert_eq!(accepted, [true, true, false]);
}

#[test]
fn every_document_is_read() {
    let documents = parse_all("a: 1\n---\n---\n- b\n", &Limits::default());
    assert_eq!(
        documents,
        Ok(vec![json!({"a": 1}), json!(null), json!(["b"])])
    );
}

/// A patch or a template's output is text already, and may still start with one.
#[test]
fn the_parser_passes_over_a_byte_order_mark() {
    let escaped = super::parse("\u{FEFF}a: \"it\\'s\"\n", &Limits::default());
    assert_eq!(escaped, Ok(json!({"a": "it's"})));
    for text in [
        "\u{FEFF}a: 1\nb: 2\n",
        "\u{FEFF}# c\n# d\na: 1\nb: 2\n",
        "\u{FEFF}---\na: 1\nb: 2\n",
    ] {
        assert_eq!(
            super::parse(text, &Limits::default()),
            Ok(json!({"a": 1, "b": 2}))
        );
    }
}

#[test]
fn encodings_give_the_same_text() {
    let units = || "\u{FEFF}a: é😀".encode_utf16();
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    for bytes in [&little, &big, "\u{FEFF}a: é😀".as_bytes()] {
        assert_eq!(decode(bytes).unwrap(), "a: é😀");
    }
    assert_eq!(
        decode(&big[..5]).unwrap_err().cause,
        Cause::Encoding("UTF-16")
    );
}

#[test]
fn keys_and_items_are_located() {
    let text = "a: {b: 1}\nb:\n  - x\n  - c: 1\n    b: 2\n";
    let place = |path| locate(text, path).map(|at| (at.line, at.column));
    assert_eq!(place(&["b"]), Some((2, 1)));
    assert_eq!(place(&["b", "1"]), Some((4, 5)));
    assert_eq!(place(&["b", "1", "b"]), Some((5, 5)));
    assert_eq!(
        [place(&["b", "2"]), place(&["a", "c"]), place(&["z"])],
        [None; 3]
    );
}

#[test]
fn a_failing_reader_ends_the_events_with_its_error() {
    struct Broken;
    impl io::Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("cut"))
        }
    }
    let mut events = Events::new(Broken);
    for _ in 0..2 {
        assert_eq!(events.read().unwrap_err().cause, Cause::Io("cut".into()));
    }
}

#[test]
fn strings_are_quoted_as_helm_quotes_them() {
    let cases = [
        ("-a", "-a"),
        ("yes", "\"yes\""),
        ("1:30", "\"1:30\""),
        ("2001-1-2 3:4:5", "\"2001-1-2 3:4:5\""),
        ("2001-02-30", "2001-02-30"),
        ("", "\"\""),
        ("it's: a", "'it''s: a'"),
        ("é😀\t", "\"é\\U0001F600\\t\""),
        ("a \nb", "\"a \\nb\""),
        ("a\n\nb", "|-\n  a\n\n  b"),
        (" a\n", "|2\n   a"),
        ("a\n\n", "|+\n  a\n"),
    ];
    for (text, expected) in cases {
        assert_eq!(to_string(&json!(text)), format!("{expected}\n"));
    }
}

#[test]
fn the_dialects_differ_in_lists_floats_and_folding() {
    let long = "word ".repeat(17) + "end";
    let value = json!({"a10": [[1e6, 1e-7], {"b": []}], "a2": long, "_": 12_345_678.5});
    let folded = "word ".repeat(15) + "word\n  word end";
    assert_eq!(
        to_string(&value),
        format!("_: 1.23456785e+07\na2: {folded}\na10:\n- - 1000000\n  - 1e-07\n- b: []\n")
    );
    assert_eq!(
        to_pretty_string(&value),
        format!("_: 1.23456785e+07\na2: {long}\na10:\n  - - 1e+06\n    - 1e-07\n  - b: []\n")
    );
}

#[test]
fn templates_lose_what_helm_loses() {
    assert_eq!(to_template_string(&json!("a\u{7F}")), None);
    assert_eq!(to_template_string(&json!("a\u{85}b")).unwrap(), "a b\n");
}

fn any_json() -> impl Strategy<Value = Json> {
    let text = || {
        prop_oneof![
            "[a-b0-2 :#'\"\\\\\n\t.é😀_-]{0,8}",
            "[ab \n']{70,150}",
            ".{0,4}"
        ]
    };
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<i32>().prop_map(|n| json!(f64::from(n) + 0.5)),
        text().prop_map(Json::from),
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Json::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn what_is_written_reads_back(value in any_json()) {
        prop_assert_eq!(read(&to_string(&value)), Ok(value));
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_place(text in "[\\[\\]{}:,&*!|>'\"\\\\?#%<a1 \n\t-]{0,30}") {
        let limits = Limits::default();
        let all = parse_all(&text, &limits);
        prop_assert_eq!(all.as_ref().err().cloned(), check_limits(&text, &limits).err());
        prop_assert!(all.err().is_none_or(|error| error.position.is_some()));
        let _ = locate(&text, &["a", "0"]);
    }
}

#[test]
fn rereading_after_repairs_is_limited() {
    let text = "- {a:}\n".repeat(100);
    let limits = Limits {
        yaml_nodes: 1_000,
        ..Limits::default()
    };
    assert!(parse(&text, &Limits::default()).is_ok());
    assert_eq!(
        parse(&text, &limits).unwrap_err().cause,
        Cause::Limit(Exceeded::YamlRereading(1_000))
    );
}
