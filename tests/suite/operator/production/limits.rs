//! Input past each default limit, with the process under a memory cap.

use std::fs;
use std::process::Command;

use crate::support::installation::Installation;
use crate::support::site::RELEASE;
use crate::support::stack::Stack;

const MIB: usize = 1 << 20;

#[test]
fn input_past_each_limit_is_refused_and_the_operator_lives() {
    let mut site = Installation::shared().site();
    // The time limit alone is lowered, since nothing but waiting shows it.
    site.operator.flag("--max-render-time", "8s").start();
    let pid = site.operator.process().id().to_string();
    let capped = Command::new("prlimit")
        .args(["--pid", &pid, &format!("--data={}", 1536 * MIB)])
        .status();
    assert!(capped.unwrap().success());

    let stack = |name: &str| Stack::multi_stage().named(name);
    let template =
        |name: &str, text: &str| stack(name).with("cluster-class/templates/x.yaml", text);
    let values = |name: &str, text: String| stack(name).with("cluster-class/values.yaml", text);
    let aliases = (1..12).fold("a0: &a0 [x, x, x, x]\n".to_owned(), |text, n| {
        format!(
            "{text}a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 4].join(", ")
        )
    });
    let nested = (1..=17).fold(stack("nested"), |stack, depth| {
        let chart = format!("cluster-class/{}Chart.yaml", "charts/c/".repeat(depth));
        stack.with(&chart, "apiVersion: v2\nname: c\nversion: 1.0.0")
    });
    let many = (0..20_001).fold(stack("many"), |stack, n| {
        stack.with(&format!("cluster-class/f/{n}"), "")
    });
    let dependent = "dependencies: [{name: a, version: 1.0.0, repository: 'https://charts.example.org'}]\nversion:";
    fs::write(
        site.charts_dir().join("index.yaml"),
        format!("#{}\n", "x".repeat(1023)).repeat(129 << 10),
    )
    .unwrap();

    let cases = [
        (stack("packed"), "--max-asset-size"),
        (
            stack("unpacked").with("cluster-class/zeros", vec![0; 257 * MIB]),
            "--max-unpacked-size",
        ),
        (many, "--max-archive-files"),
        (nested, "--max-subchart-depth"),
        (
            stack("index").replace(
                "cluster-addon/storage/Chart.yaml",
                "\nversion:",
                &format!("\n{dependent}"),
            ),
            "--max-index-size",
        ),
        (
            values("deep", format!("a: {}{}", "[".repeat(201), "]".repeat(201))),
            "--max-yaml-depth",
        ),
        (values("aliases", aliases), "--max-yaml-nodes"),
        (
            template(
                "output",
                "{{ $x := repeat 1000000 \"x\" }}{{ range until 100 }}{{ $x }}{{ end }}",
            ),
            "--max-render-output",
        ),
        (
            template("memory", "{{ until 1000000000 }}"),
            "--max-render-memory",
        ),
        (
            template(
                "time",
                "{{ $n := until 9999 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}",
            ),
            "--max-render-time",
        ),
        (
            template(
                "depth",
                "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}",
            ),
            "--max-include-depth",
        ),
    ];
    for (stack, _) in &cases {
        let release = site.publish(stack);
        if stack.name == "packed" {
            release.upload(&stack.class_asset(), vec![0; 65 * MIB]);
        }
        site.subscribe(stack);
    }
    for (stack, flag) in &cases {
        site.wait_not_ready(RELEASE, &stack.tag(), &[flag]);
    }
    site.install(&stack("sound"));
}
