use proptest::prelude::*;
use serde_json::{Value as Json, json};

use crate::helm::archive::Allowance;
use crate::helm::chart::{Capabilities, Chart, RenderOptions};
use crate::helm::template::Host;
use crate::helm::template::generated::Generator;
use crate::limits::Limits;

const TOP: &str = "{apiVersion: v2, name: top, version: 1.0.0, dependencies: \
                   [{name: sub, version: 1.0.0, alias: net, condition: net.enabled}]}";

/// What `template` prints with the values, and the warnings.
fn render(template: &str, values: &Json) -> (Json, Vec<String>) {
    let template = format!("{{{{ define \"t\" }}}}{template}{{{{ end }}}}");
    let files = [
        ("Chart.yaml", TOP),
        ("values.yaml", "{MTU: 0, mtus: [], ui: {ipv4: 1, ipv6: 1}}"),
        ("templates/_t.tpl", &template),
        (
            "templates/map.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, \
             data: {out: {{ include \"t\" . | quote }} } }",
        ),
        ("charts/sub/Chart.yaml", "{name: sub, version: 1.0.0}"),
        ("charts/sub/values.yaml", "{tunnel: vxlan}"),
    ];
    let files = files.map(|(path, text)| (path.to_owned(), text.to_owned().into()));
    let limits = &Limits::default();
    let chart = Chart::from_files(files.into(), &mut Allowance::new(limits), limits).unwrap();
    let options = RenderOptions {
        release_name: "demo",
        namespace: "space",
        values,
        capabilities: &Capabilities::default(),
        include_crds: false,
        is_upgrade: false,
        limits,
    };
    let generator = &mut Generator::fresh(jiff::Timestamp::UNIX_EPOCH);
    let host = &mut Host {
        generator,
        lookup: None,
    };
    let (rendered, unread) = chart.render_revision(1, &options, values, host).unwrap();
    let printed = rendered[0].object["data"]["out"].clone();
    (printed, unread.iter().map(ToString::to_string).collect())
}

#[test]
fn testing_copying_or_merging_a_map_reads_none_of_its_other_keys() {
    let values = json!({"m": {"a": 1, "b": {"c": 2, "d": 3}}});
    for (template, expected) in [
        ("hasKey .Values.m \"a\"", "m.b"),
        ("hasKey .Values.m \"z\"", "m.a m.b"),
        ("(deepCopy .Values).m.b.c", "m.a m.b.d"),
        ("(deepCopy (deepCopy .Values.m)).a", "m.b"),
        ("(omit .Values.m \"a\").b.c", "m.b.d"),
        ("(merge (dict) .Values.m).a", "m.b"),
        ("(merge (dict \"a\" 5) .Values.m).a", "m.b"),
        (
            "(mergeOverwrite (dict \"b\" (dict \"c\" 0)) (deepCopy .Values.m)).b.c",
            "m.a m.b.d",
        ),
        // A map that is used as a whole.
        ("toYaml .Values.m", ""),
        ("toJson (deepCopy .Values)", ""),
        ("omit .Values.m \"a\" | toYaml", ""),
        ("merge (dict \"z\" 1) .Values.m | toYaml", ""),
        ("merge .Values.m .Values.m | toYaml", ""),
        ("range $k, $v := deepCopy .Values.m }}{{ $v }}{{ end", ""),
        ("keys (merge (dict) .Values.m.b)", "m.a"),
    ] {
        let (_, unread) = render(&format!("{{{{ {template} }}}}"), &values);
        assert_eq!(unread.join(" "), expected, "{template}");
    }
}

#[test]
fn the_nearest_key_of_the_chart_is_named() {
    let template =
        "{{ .Values.ui.ipv4 }}{{ if hasKey .Values \"devices\" }}{{ .Values.devices }}{{ end }}";
    let unused = "(the chart has this key, but does not use it here)";
    for (values, expected) in [
        (json!({"mtu": 1}), "mtu (did you mean MTU?)"),
        (json!({"device": 1}), "device (did you mean devices?)"),
        (
            json!({"ui": {"IPv4": 1}}),
            "ui.IPv4 (did you mean ui.ipv4?)",
        ),
        (json!({"UI": {"ipv4": 1}}), "UI (did you mean ui?)"),
        (json!({"nte": {"tunnel": 1}}), "nte (did you mean net?)"),
        (json!({"tunnel": 1}), "tunnel (did you mean net.tunnel?)"),
        (
            json!({"net": {"tunel": 1}}),
            "net.tunel (did you mean net.tunnel?)",
        ),
        (json!({"ui": {"ipv6": 1}}), &format!("ui.ipv6 {unused}")),
        (
            json!({"net": {"enabled": false, "tunnel": 1}}),
            &format!("net.tunnel {unused}"),
        ),
        (json!({"colour": 1}), "colour"),
    ] {
        assert_eq!(render(template, &values).1, [expected]);
    }
}

/// An expression whose value is a map that was made from the user's.
fn derived_map() -> impl Strategy<Value = String> {
    r#"\.Values\.[ab](\.[ab])?|\(dict "[ab]" \(dict "[ab]" 7\)\)"#.prop_recursive(
        3,
        8,
        2,
        |inner| {
            let function = "deepCopy|omit|pick|merge|mergeOverwrite";
            (function, inner.clone(), inner, "[ab]").prop_map(|(name, first, second, key)| {
                match name.as_str() {
                    "deepCopy" => format!("(deepCopy {first})"),
                    "omit" | "pick" => format!("({name} {first} {key:?})"),
                    _ => format!("({name} (deepCopy {first}) (deepCopy {second}))"),
                }
            })
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded::cases(128))]

    #[test]
    fn a_value_with_a_warning_has_no_effect(
        map in derived_map(),
        usage in r#"toJson @|toJson @\.[ab]|hasKey @ "[ab]"|keys @"#,
    ) {
        let template = format!("{{{{ {} }}}}", usage.replace('@', &map));
        let two = json!({"a": {"a": 1, "b": 2}, "b": {"a": 3, "b": 4}});
        let mut values = json!({"a": two, "b": two});
        let (printed, unread) = render(&template, &values);
        for warning in unread {
            let path = warning.split(' ').next().unwrap().replace('.', "/");
            *values.pointer_mut(&format!("/{path}")).unwrap() = json!("changed");
        }
        prop_assert_eq!(render(&template, &values).0, printed);
    }
}
