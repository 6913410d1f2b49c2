//! What Helm cannot be asked about: errors, limits and objects. The rules of the chart model are
//! in `testdata/charts`, and run beside Helm in the integration tests.

use serde_json::{Value as Json, json};

use super::*;
use crate::helm::archive::Allowance;
use crate::helm::template::Host;
use crate::helm::template::generated::Generator;
use crate::helm::yaml::Position;
use crate::limits::{Exceeded, Limits};

const SUBCHART: (&str, &str) = ("charts/sub/Chart.yaml", "{name: sub, version: 1.0.0}");

fn load(files: &[(&str, &str)]) -> Result<Chart, Error> {
    let default = [("Chart.yaml", "{name: top, version: 1.0.0}")];
    let file = |&(path, text): &(&str, &str)| (path.to_owned(), text.to_owned().into());
    let limits = Limits::default();
    let files = default.iter().chain(files).map(file).collect();
    Chart::from_files(files, &mut Allowance::new(&limits), &limits)
}

fn render_with(chart: &Chart, change: impl FnOnce(&mut Settings)) -> Result<Rendered, Error> {
    with_options(change, |options, host| chart.render(options, host))
}

fn with_options<T>(
    change: impl FnOnce(&mut Settings),
    render: impl FnOnce(&RenderOptions, &mut Host) -> T,
) -> T {
    let mut settings = Settings::default();
    change(&mut settings);
    let options = RenderOptions {
        release_name: settings.release_name.unwrap_or("demo"),
        namespace: "space",
        values: &settings.values,
        capabilities: &settings.capabilities,
        include_crds: !settings.without_crds,
        is_upgrade: settings.is_upgrade,
        limits: &settings.limits,
    };
    let generator = &mut Generator::fresh(jiff::Timestamp::UNIX_EPOCH);
    render(
        &options,
        &mut Host {
            generator,
            lookup: None,
        },
    )
}

#[derive(Default)]
struct Settings {
    release_name: Option<&'static str>,
    values: Json,
    capabilities: Capabilities,
    without_crds: bool,
    is_upgrade: bool,
    limits: Limits,
}

fn render(files: &[(&str, &str)]) -> Result<Rendered, Error> {
    render_with(&load(files)?, |_| ())
}

fn pack(files: &[(&str, &[u8])]) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut builder = tar::Builder::new(gzip);
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, *content).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_chart_may_be_shared_between_threads() {
    let chart = load(&[("templates/a.yaml", "a: {{ .Values.a }}")]).unwrap();
    let with = |a: i64| {
        render_with(&chart, |s| s.values = json!({"a": a}))
            .unwrap()
            .to_string()
    };
    let other = std::thread::scope(|scope| scope.spawn(|| with(1)).join().unwrap());
    assert_eq!(other.replace('1', "2"), with(2));
}

#[test]
fn a_render_leaves_nothing_for_the_next() {
    let template = "a: {{ .Values.m.a }}{{ $_ := set .Values.m \"a\" 2 }}";
    let chart = load(&[("values.yaml", "m: {a: 1}"), ("templates/a.yaml", template)]).unwrap();
    let outputs = [(); 2].map(|()| render_with(&chart, |_| ()).unwrap().to_string());
    assert_eq!(outputs, ["---\n# Source: top/templates/a.yaml\na: 1\n"; 2]);
}

#[test]
fn options_reach_the_templates() {
    let template = "# {{ .Release.IsUpgrade }} {{ .Release.IsInstall }} {{ with .Capabilities -}}
        {{ .KubeVersion }} {{ .KubeVersion.Minor }} {{ .APIVersions }}{{ end }}";
    let chart = load(&[("crds/a.yaml", "{}"), ("templates/a.yaml", template)]).unwrap();
    let rendered = render_with(&chart, |settings| {
        let cluster = Capabilities::new("1.30.4+rke2r1", vec!["v1".into()]).unwrap();
        settings.capabilities = cluster.with_api_versions(["a/v1".into()]);
        (settings.is_upgrade, settings.without_crds) = (true, true);
    });
    assert_eq!(
        rendered.unwrap().to_string(),
        "---\n# Source: top/templates/a.yaml\n# true false v1.30.4+rke2r1 30 [v1 a/v1]\n"
    );
}

#[test]
fn a_missing_dependency_can_be_added() {
    let metadata = "{name: a, version: 1.0.0, dependencies: [{name: top, version: 1.x, alias: b}]}";
    let mut chart = load(&[("Chart.yaml", metadata)]).unwrap();
    assert_eq!(chart.missing_dependencies()[0].version, "1.x");
    assert_eq!(
        render_with(&chart, |_| ()),
        Err(Error::MissingDependencies(vec!["top".into()]))
    );
    chart.add_dependency(load(&[("templates/a.yaml", "a: 1")]).unwrap());
    assert_eq!(
        render_with(&chart, |_| ()).unwrap().to_string(),
        "---\n# Source: a/charts/b/templates/a.yaml\na: 1\n"
    );
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let cases: [(&[_], _); 6] = [
        (
            &[(
                "Chart.yaml",
                "name: a\nversion: 1\ndependencies:\n- {name: b, tags: x}",
            )],
            "Chart.yaml:4:13: dependencies.0.tags must be a list",
        ),
        (
            &[SUBCHART, ("charts/sub/values.yaml", "a:\n  ~: 1")],
            "charts/sub/values.yaml:2:3: a key must be a string, a number or a boolean",
        ),
        (&[("charts/a.tgz", "text")], "charts/a.tgz: not a gzip file"),
        (
            &[(".helmignore", "a\n[b")],
            ".helmignore:2:1: the pattern is malformed",
        ),
        (
            &[("templates/a.yaml", "kind: [a]")],
            "top/templates/a.yaml: gives an invalid manifest: kind must be a string",
        ),
        (
            &[("Chart.yaml", "{name: a, version: 1, kubeVersion: <1.30}")],
            "chart a requires kubeVersion <1.30, which excludes Kubernetes v1.34.0",
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(render(files).unwrap_err().to_string(), expected);
    }
}

#[test]
fn every_syntax_error_is_found() {
    let broken = "\n{{ end }}";
    let files = [
        SUBCHART,
        ("templates/a", broken),
        ("charts/sub/templates/b", broken),
    ];
    let errors = load(&files)
        .unwrap()
        .check_templates(crate::helm::version::Helm::V3);
    let places = errors.iter().filter_map(Error::place);
    let lines: Vec<_> = places
        .map(|(file, at)| (file, at.map(|at: Position| at.line)))
        .collect();
    assert_eq!(
        lines,
        [
            ("templates/a", Some(2)),
            ("charts/sub/templates/b", Some(2))
        ]
    );
}

#[test]
fn a_schema_violation_names_the_path_but_not_the_value() {
    let schema = r#"{"properties": {"token": {"maxLength": 2}}}"#;
    let error = render(&[
        ("values.schema.json", schema),
        ("values.yaml", "token: hunter2"),
    ]);
    assert_eq!(
        error.unwrap_err().to_string(),
        "the values of chart top break its values.schema.json: \
         at '/token': the value is longer than 2 characters"
    );
}

#[test]
fn a_schema_reaches_nothing_outside_itself() {
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&outside, "{}").unwrap();
    let schema = json!({"$ref": format!("file://{}", outside.path().display())}).to_string();
    let error = render(&[("values.schema.json", &schema)]).unwrap_err();
    assert_eq!(error.place(), Some(("values.schema.json", None)));
}

#[test]
fn bad_options_are_refused() {
    let chart = load(&[]).unwrap();
    for name in ["", "Upper", "a-", "a..b", "a".repeat(54).leak()] {
        let result = render_with(&chart, |settings| settings.release_name = Some(name));
        assert_eq!(result, Err(Error::ReleaseName(name.into())));
    }
    let result = render_with(&chart, |settings| settings.values = json!([1]));
    assert!(matches!(result, Err(Error::Values(_))));
}

#[test]
fn objects_are_flat_and_keep_their_integers() {
    let template = "# empty\n---\n{kind: List, items: [{kind: List, items: [{a: 1}]}, {a: 2}]}\n\
        ---\n{kind: AllowList, metadata: {name: x}, items: [{}]}";
    let files = [
        ("crds/a.yaml", "---\nb: 1\n---\n---\nb: 2"),
        ("templates/a.yaml", template),
    ];
    let objects = render(&files)
        .unwrap()
        .into_objects(&Limits::default())
        .unwrap();
    assert_eq!(objects[0].source, "top/crds/a.yaml");
    let custom = json!({"kind": "AllowList", "metadata": {"name": "x"}, "items": [{}]});
    assert_eq!(
        objects
            .into_iter()
            .map(|manifest| manifest.object)
            .collect::<Json>(),
        json!([{"b": 1}, {"b": 2}, custom, {"a": 1}, {"a": 2}])
    );
}

#[test]
fn objects_share_one_allowance_for_aliases_however_they_are_read() {
    let objects = |files: &[(&str, &str)]| {
        let chart = load(files).unwrap();
        with_options(
            |it| it.limits.yaml_nodes = 100,
            |options, host| chart.render_revision(1, options, &Json::Null, host),
        )
    };
    let aliases = "a: &a [1, 2, 3, 4, 5, 6, 7, 8, 9]\nb: [*a, *a, *a, *a, *a, *a]";
    let [crd, template] = [("crds/a.yaml", aliases), ("templates/a.yaml", aliases)];
    assert!(objects(&[crd]).is_ok() && objects(&[template]).is_ok());
    assert!(objects(&[crd, template]).is_err());
    assert!(objects(&[("templates/a.yaml", &format!("kind: A\r---\r{aliases}"))]).is_ok());

    let limits = Limits {
        yaml_nodes: 10,
        ..Limits::default()
    };
    let mut sorter = manifest::Sorter::new(
        &limits,
        Capabilities::default().helm,
        manifest::Wanted::Objects,
    );
    let hidden = format!("kind: A\r---\r{aliases}\n---\nc: &c [1]\nd: *c");
    sorter.add_output("a.yaml", hidden.as_bytes()).unwrap();
    let mut unread = manifest::Sorter::new(
        &limits,
        Capabilities::default().helm,
        manifest::Wanted::Text,
    );
    unread.add_output("a.yaml", hidden.as_bytes()).unwrap();
    assert_eq!(
        sorter.finish(),
        unread.finish(),
        "it tries no more after a failure"
    );
}

proptest::proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn objects_that_are_read_once_equal_those_of_the_text(
        pieces in proptest::collection::vec(proptest::sample::select(&[
            "kind: Secret\n", "kind: Job\n", "---\n", "...\n", "# note\n", "\n", "a: |\n  x\n", "b: |+\n  y\n\n",
            "metadata: {annotations: {helm.sh/hook: test}}\n", "c: &c [1]\n", "d: *c\n", "e: [\n",
        ][..]), 0..9),
        is_newest: bool,
    ) {
        let chart = load(&[("templates/a.yaml", &pieces.concat())]).unwrap();
        let helm = |it: &mut Settings| if is_newest {
            it.capabilities = Capabilities::default().with_helm(crate::helm::version::Helm::NEWEST);
        };
        let twice = render_with(&chart, helm).and_then(|it| it.into_objects(&Limits::default()));
        let once = with_options(helm, |options, host| chart.render_revision(1, options, &Json::Null, host));
        let [once, twice] = [once.map(|it| it.0), twice].map(|it| it.map_err(|why| why.to_string()));
        assert_eq!(once, twice);
    }
}

#[test]
fn later_values_merge_and_keep_their_nulls() {
    let mut values = json!({"m": {"a": 1, "b": 1}, "l": [1], "gone": {"a": 1}});
    merge_values(&mut values, &json!({"m": {"b": 2}, "l": [2], "gone": null}));
    merge_values(&mut values, &Json::Null);
    assert_eq!(
        values,
        json!({"m": {"a": 1, "b": 2}, "l": [2], "gone": null})
    );
}

#[test]
fn an_archive_needs_no_wrapping_folder_and_may_have_byte_order_marks() {
    let metadata = "\u{FEFF}{name: top, version: 1.0.0}".as_bytes();
    for folder in ["", "./", "any/"] {
        let [chart, template] = ["Chart.yaml", "templates/a"].map(|path| [folder, path].concat());
        let packed = pack(&[(&chart, metadata), (&template, "\u{FEFF}a: 1".as_bytes())]);
        let chart = Chart::from_archive(&packed, &Limits::default()).unwrap();
        let output = render_with(&chart, |_| ()).unwrap().to_string();
        assert_eq!(output, "---\n# Source: top/templates/a\na: 1\n");
    }
}

#[test]
fn nested_archives_share_the_limits() {
    let metadata: (_, &[u8]) = ("a/Chart.yaml", b"{name: a, version: 1.0.0}");
    let wrap = |inner: Vec<u8>, _| pack(&[metadata, ("a/charts/a.tgz", &inner)]);
    let packed = (0..3).fold(pack(&[metadata]), wrap);
    let cause = |limits| {
        Chart::from_archive(&packed, &limits)
            .err()
            .map(|error| error.cause())
    };
    let enough = Limits {
        subchart_depth: 3,
        archive_files: 7,
        ..Limits::default()
    };
    assert_eq!(cause(enough), None);
    let too_deep = Exceeded::SubchartDepth(2).to_string();
    assert_eq!(
        cause(Limits {
            subchart_depth: 2,
            ..enough
        }),
        Some(too_deep)
    );
    let too_many = Exceeded::ArchiveFiles(6).to_string();
    assert_eq!(
        cause(Limits {
            archive_files: 6,
            ..enough
        }),
        Some(too_many)
    );
}

#[test]
fn a_cycle_of_links_in_a_folder_ends() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        std::os::unix::fs::symlink(".", folder.path().join(name)).unwrap();
    }
    let limits = Limits {
        archive_files: 10,
        ..Limits::default()
    };
    let error = Chart::from_dir(folder.path(), &limits).unwrap_err();
    assert_eq!(error, Error::Limit(Exceeded::ArchiveFiles(10)));
}

#[test]
fn aliases_cannot_multiply_a_chart_without_end() {
    let aliases = (0..9).map(|n| json!({"name": "a", "version": "*", "alias": format!("a{n}")}));
    let metadata = json!({"name": "a", "version": "1", "dependencies": aliases.collect::<Json>()});
    let metadata = metadata.to_string();
    let paths: Vec<_> = (0..12)
        .map(|depth| "charts/a/".repeat(depth) + "Chart.yaml")
        .collect();
    let files: Vec<_> = paths.iter().map(|path| (&**path, &*metadata)).collect();
    let result = render_with(&load(&files).unwrap(), |s| {
        s.limits.render_alloc_bytes = 8 << 20;
    });
    assert_eq!(result, Err(Error::Limit(Exceeded::RenderAlloc(8 << 20))));
}

#[test]
fn an_import_into_itself_makes_no_cycle() {
    let metadata = "{name: top, version: 1, dependencies: [{name: sub, import-values:
        [{child: m, parent: p}, {child: m, parent: p.q}]}]}";
    let rendered = render(&[
        ("Chart.yaml", metadata),
        ("templates/a.yaml", "# {{ .Values.p }}"),
        SUBCHART,
        ("charts/sub/values.yaml", "m: {a: 1}"),
    ]);
    assert!(
        rendered
            .unwrap()
            .to_string()
            .ends_with("# map[a:1 q:map[a:1]]\n")
    );
}

#[test]
fn crds_and_source_lines_count_as_output() {
    for file in [("crds/a.yaml", "{}"), ("templates/a.yaml", "{}")] {
        let result = render_with(&load(&[file]).unwrap(), |s| {
            s.limits.render_output_bytes = 9;
        });
        assert_eq!(result, Err(Error::Limit(Exceeded::RenderOutput(9))));
    }
}

/// A schema of `length` definitions, each made by `link` from a reference to the next.
fn chain(length: usize, link: impl Fn(Json) -> Json) -> String {
    let definition = |n: usize| {
        (
            n.to_string(),
            link(json!({"$ref": format!("#/$defs/{}", n + 1)})),
        )
    };
    let last = (length.to_string(), json!({"type": "string"}));
    let definitions: Json = (0..length).map(definition).chain([last]).collect();
    json!({"$ref": "#/$defs/0", "$defs": definitions}).to_string()
}

#[test]
fn references_in_a_schema_are_bounded() {
    let outcome = |schema: String| {
        let chart = load(&[("values.schema.json", &schema)]).unwrap();
        let result = render_with(&chart, |settings| {
            settings.limits.render_time = std::time::Duration::from_secs(5);
        });
        result.err().map(|error| error.cause()).unwrap_or_default()
    };
    let nested = |next| json!({"properties": {"a": next}});
    assert_eq!(outcome(chain(1_000, nested)), "");
    assert_eq!(
        outcome(chain(4_000, nested)),
        "more than 10000 of its parts hold references"
    );
    assert_eq!(
        outcome(chain(40, |next| json!({"anyOf": [next, next]}))),
        "the render takes longer than the limit of 5s (--max-render-time)"
    );
    assert_eq!(
        outcome(json!({"allOf": [{"$ref": "#"}]}).to_string()),
        "its references loop, or lead deeper than 500 levels"
    );
}
