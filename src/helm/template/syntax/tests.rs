use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{Node, parse};
use crate::helm::template::cases::render;
use crate::helm::template::{Template, format};
use crate::limits::Limits;

fn config() -> Config {
    Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Config::default()
    }
}

fn printed(source: &str) -> Vec<u8> {
    render(source, &json!({}), &Limits::default()).unwrap()
}

/// Pieces of the syntax in any order, which gets much further into the parser than random bytes.
fn soup() -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &str = r#"{{ {{ {{- }} }} -}} /* */ ( ) | , := = . .a $ $x " ` ' \ \x 0x 1 1e - + _ i é if else end range with define block template break nil and list "a""#;
    let piece = prop::sample::select(
        PIECES
            .split(' ')
            .chain([" ", " ", " ", "\n"])
            .collect::<Vec<_>>(),
    );
    let piece =
        prop_oneof![20 => piece.prop_map(Vec::from), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

/// A well-formed template, and what it prints.
fn program() -> impl Strategy<Value = (String, String)> {
    let leaf = prop_oneof![
        "[a-z}]{1,4}".prop_map(|text| (text.clone(), text)),
        any::<i64>()
            .prop_map(|number| (format!("{{{{ ({number}) | print }}}}"), number.to_string())),
        "[a-z{} ]{0,6}".prop_map(|text| (format!(" \n{{{{- /*{text}*/ -}}}}\t"), String::new())),
    ];
    leaf.prop_recursive(5, 32, 2, |inner| {
        (inner.clone(), inner, 0..5).prop_map(|((a, a_prints), (b, b_prints), shape)| match shape {
            0 => (
                format!("{{{{if 1}}}}{a}{{{{else}}}}{b}{{{{end}}}}"),
                a_prints,
            ),
            1 => (
                format!("{{{{with 0}}}}{a}{{{{else with $x := 1}}}}{b}{{{{end}}}}"),
                b_prints,
            ),
            2 => (
                format!("{{{{range 2}}}}{a}{{{{continue}}}}{b}{{{{end}}}}"),
                a_prints.repeat(2),
            ),
            3 => (
                format!("{{{{range 0}}}}{a}{{{{else}}}}{b}{{{{end}}}}"),
                b_prints,
            ),
            _ => (a + &b, a_prints + &b_prints),
        })
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_source_parses_or_is_refused_at_a_place_inside_it(source in soup()) {
        let source = [b"{{", &*source, b"}}"].concat();
        if let Err(error) = Template::parse("soup", &source) {
            let line = source.split(|&byte| byte == b'\n').nth(error.place.line - 1);
            prop_assert!(line.is_some_and(|line| error.place.column <= line.len() + 1));
            prop_assert!(!error.to_string().contains('\n'));
        }
    }

    #[test]
    fn text_without_an_action_is_one_node(source in prop::collection::vec(any::<u8>(), 1..64)) {
        prop_assume!(!source.windows(2).any(|pair| pair == b"{{"));
        let tree = parse(&source, usize::MAX).unwrap();
        prop_assert!(matches!(&*tree.main.body, [Node::Text(span)] if span.range() == (0..source.len())));
    }

    #[test]
    fn a_quoted_string_reads_back(bytes in prop_oneof![any::<Vec<u8>>(), any::<String>().prop_map(Vec::from)]) {
        let mut literal = Vec::new();
        format::quote(&mut literal, &bytes);
        prop_assert_eq!(printed(&format!("{{{{ {} }}}}", String::from_utf8(literal).unwrap())), bytes);
    }

    #[test]
    fn a_printed_float_reads_back(number in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        for verb in ["e", "x"] {
            let literal = printed(&format!(r#"{{{{ printf "%.20{verb}" {number:e} }}}}"#));
            let text = printed(&format!("{{{{ {} }}}}", String::from_utf8(literal).unwrap()));
            prop_assert_eq!(String::from_utf8(text).unwrap().parse::<f64>().unwrap().to_bits(), number.to_bits());
        }
    }

    #[test]
    fn nested_blocks_print_what_their_parts_do((source, expected) in program()) {
        prop_assert_eq!(printed(&source), expected.as_bytes());
    }

    #[test]
    fn a_block_that_lacks_its_end_is_refused((source, _) in program()) {
        let unclosed = format!("{{{{if 1}}}}{source}");
        prop_assert_eq!(parse(unclosed.as_bytes(), usize::MAX).unwrap_err().offset, "{{".len());
    }
}
