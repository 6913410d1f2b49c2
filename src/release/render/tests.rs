use serde_json::json;

use super::*;
use crate::release::fixture::{ADDON, CLASS_TEMPLATE, Fixture, assert_starts, chart_file};

const SECRET: &str = "hunter2";

fn generator() -> Generator {
    Generator::fresh(jiff::Timestamp::UNIX_EPOCH)
}

fn render_addon(
    fixture: &Fixture,
    chart: &str,
    overrides: &[Json],
) -> Result<RenderedAddon, RenderError> {
    let input = AddonInput {
        cluster: &json!({"metadata": {"name": "prod"}, "spec": {"port": 6443, "token": SECRET}}),
        control_plane: Some(&json!({"spec": {"replicas": 3}})),
        infra_cluster: None,
        overrides,
        capabilities: &Capabilities::default()
            .with_kube_version("v1.32.5")
            .unwrap(),
    };
    let mut host = Host {
        generator: &mut generator(),
        lookup: None,
    };
    fixture
        .load()
        .render_addon(chart, &input, &mut host, &Limits::default())
}

fn with_template(template: &str) -> Result<RenderedAddon, RenderError> {
    let fixture = Fixture::single_chart().with("cluster-addon-values.yaml", template);
    render_addon(&fixture, "cluster-addon", &[])
}

fn values(rendered: Result<RenderedAddon, RenderError>) -> Json {
    rendered.unwrap().objects[0].object["values"].take()
}

#[test]
fn values_stand_in_a_string_under_values_or_at_the_top() {
    for template in [
        "values: |\n  name: {{ .Cluster.metadata.name }}\n",
        "\u{feff}values: |\r\n  name: {{ .Cluster.metadata.name }}\r\n",
        "name: {{ .Cluster.metadata.name }}",
    ] {
        assert_eq!(values(with_template(template)), json!({"name": "prod"}));
    }
    assert_eq!(
        values(with_template("values: {a: b}")),
        json!({"values": {"a": "b"}})
    );
    for empty in ["", "# nothing", "values: |\n"] {
        assert_eq!(values(with_template(empty)), json!({}));
    }
}

#[test]
fn numbers_are_integers_in_objects_and_floats_in_values() {
    let template = "a: {{ printf \"%d/%d\" .Cluster.spec.port .ControlPlane.spec.replicas }}";
    assert_eq!(values(with_template(template)), json!({"a": "6443/3"}));

    let overrides = [json!({"size": 2_000_000})];
    for rendered in [
        with_template("size: 2000000"),
        render_addon(&Fixture::multi_stage(), "cni", &overrides),
    ] {
        assert_eq!(rendered.unwrap().objects[0].object["size"], "2e+06");
    }
}

#[test]
fn each_layer_of_values_outranks_the_one_before() {
    let fixture = Fixture::multi_stage()
        .addon(
            "cni/values.yaml",
            "m: {a: chart, b: chart, c: chart, d: chart}",
        )
        .addon(
            "cni/overwrite.yaml",
            "m: {b: template, c: template, d: template}",
        );
    let overrides = [
        json!({"m": {"c": "weak", "d": "weak"}}),
        Json::Null,
        json!({"m": {"d": "strong"}}),
    ];
    assert_eq!(
        values(render_addon(&fixture, "cni", &overrides)),
        json!({"m": {"a": "chart", "b": "template", "c": "weak", "d": "strong"}})
    );
    assert_eq!(values(render_addon(&fixture, "csi", &[])), json!({}));
}

#[test]
fn a_missing_key_prints_no_value_and_is_named_once() {
    let template = "a: 1\nsize: {{ range until 2 }}{{ $.InfraCluster.status.id }}{{ end }}";
    // Helm drops those words from a chart's output, so the chart changes their case.
    let shouting = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ upper .Values.size }}}}";
    let fixture = Fixture::single_chart()
        .with("cluster-addon-values.yaml", template)
        .addon("addon/templates/echo.yaml", shouting);
    let rendered = render_addon(&fixture, "cluster-addon", &[]).unwrap();
    assert_eq!(
        rendered.objects[0].object["metadata"]["name"],
        "<NO VALUE><NO VALUE>"
    );
    assert_eq!(
        rendered
            .warnings
            .iter()
            .map(Fault::to_string)
            .collect::<Vec<_>>(),
        [
            "cluster-addon-values.yaml:2: $.InfraCluster.status.id is missing, and prints as <no value>"
        ]
    );
}

#[test]
fn a_printf_without_a_fitting_argument_gets_a_warning() {
    for key in ["token", "absent"] {
        let template = format!("a: 100%!\nb: x{{{{ printf \"%d\" .Cluster.spec.{key} }}}}");
        assert_eq!(
            with_template(&template)
                .unwrap()
                .warnings
                .iter()
                .map(Fault::to_string)
                .collect::<Vec<_>>(),
            [
                "cluster-addon-values.yaml: printf's argument for %d is missing or of another type, \
              and prints as %!d(...) in line 2 of the output"
            ]
        );
    }
}

#[test]
fn a_release_knows_which_objects_its_templates_read() {
    let fixture = Fixture::multi_stage().addon("csi/overwrite.yaml", "a: {{ .InfraCluster.kind }}");
    assert!(fixture.load().values_template_reads("InfraCluster"));
    assert!(!fixture.load().values_template_reads("ControlPlane"));
}

#[test]
fn addons_are_rendered_into_kube_system_with_their_crds() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}";
    let fixture = Fixture::multi_stage().addon("cni/crds/a.yaml", crd);
    let objects = render_addon(&fixture, "cni", &[]).unwrap().objects;
    assert_eq!(objects[0].object["kind"], "CustomResourceDefinition");
    assert_eq!(
        objects[1].object["metadata"],
        json!({"name": "cluster-addon", "namespace": "kube-system"})
    );
}

#[test]
fn an_excluded_kubernetes_version_has_its_own_reason() {
    let chart = format!("{}kubeVersion: <1.30.0", chart_file("echo", "v2"));
    let fixture = Fixture::multi_stage().addon("cni/Chart.yaml", &chart);
    let error = render_addon(&fixture, "cni", &[]).unwrap_err();
    assert_eq!(error.reason(), Reason::KubeVersionUnsupported);
    let message = error.to_string();
    assert!(
        message.contains("<1.30.0") && message.contains("1.32.5"),
        "{message}"
    );
}

#[test]
fn a_failed_values_template_names_its_file_and_quotes_no_value() {
    for template in [
        "{{ .Cluster.spec.token }}",
        "a: [{{ .Cluster.spec.token }}",
        "a: *{{ .Cluster.spec.token }}",
        "values: '{{ .Cluster.spec.token }}: a: b'",
        "a: {{ index .Cluster.spec.token \"a\" }}",
    ] {
        let error = with_template(template).unwrap_err();
        assert_eq!(error.reason(), Reason::ValuesTemplateFailed);
        assert_starts(&[error.to_string()], &["cluster-addon-values.yaml:"]);
        assert!(!error.to_string().contains(SECRET), "{error}");
    }
}

#[test]
fn a_failed_chart_names_its_asset_and_quotes_no_value() {
    let schema = |rule: &str| format!(r#"{{"properties": {{"password": {rule}}}}}"#);
    for (file, text) in [
        ("templates/a.yaml", "{{ .Values.password }}"),
        ("templates/a.yaml", "a: [{{ .Values.password }}"),
        ("templates/a.yaml", "{{ .Values.password.inner }}"),
        ("templates/a.yaml", "{{ range .Values.password }}{{ end }}"),
        (
            "templates/a.yaml",
            "{{ semverCompare .Values.password \"1.0.0\" }}",
        ),
        ("values.schema.json", &schema(r#"{"type": "integer"}"#)),
        ("values.schema.json", &schema(r#"{"pattern": "^a"}"#)),
    ] {
        let fixture = Fixture::multi_stage().addon(&format!("cni/{file}"), text);
        let error = render_addon(&fixture, "cni", &[json!({"password": SECRET})]).unwrap_err();
        assert_eq!(error.reason(), Reason::RenderFailed);
        assert_starts(&[error.to_string()], &[&format!("{ADDON}/cni")]);
        assert!(error.to_string().contains(file), "{error}");
        assert!(!error.to_string().contains(SECRET), "{error}");
    }
}

#[test]
fn an_unknown_chart_is_named_with_those_that_exist() {
    let error = render_addon(&Fixture::multi_stage(), "ccm", &[]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "demo-web-1-32-v3: has no addon chart \"ccm\"; its charts: cni, csi"
    );
}

#[test]
fn a_class_that_needs_values_loads_and_renders_once_it_has_them() {
    let template = format!("{CLASS_TEMPLATE}zone: {{{{ required \"set a zone\" .Values.zone }}}}");
    let release = Fixture::single_chart()
        .class("class/templates/class.yaml", &template)
        .load();
    let render = |values| {
        let (capabilities, limits) = (Capabilities::default(), Limits::default());
        release.render_class("team", &values, &capabilities, &mut generator(), &limits)
    };
    assert!(
        render(json!({}))
            .unwrap_err()
            .to_string()
            .contains("set a zone")
    );
    let class = &render(json!({"zone": "a"})).unwrap()[0].object;
    assert_eq!(
        class["metadata"],
        json!({"name": "demo-web-1-32-v3", "namespace": "team"})
    );
}
