//! Copies whose name a chart's or a stranger's Secret has.

use serde_json::{Value, json};

use super::{await_token, copy, diff_with, secret, set_overrides, token, write_token};
use crate::operator::life::{Life, core, map};
use crate::operator::{decoded, reason};
use crate::support::kube::Kube;
use crate::support::site::cluster_stack;
use crate::support::stack::Stack;
use crate::support::status::{is_ready, is_true};

/// An installed chart that renders the Secret `cloud` without credentials.
fn with_empty_secret() -> (Life, Stack) {
    let mut life = Life::new();
    let empty = core("Secret", "cloud", "stringData: {token: none, note: chart}");
    let v1 = life.plain("v1", &[("cni", &[&map("agent", "1"), &empty])]);
    life.install(&v1);
    (life, v1)
}

#[track_caller]
fn await_empty(life: &Life) -> Value {
    life.kube.wait_until("Secret", "cloud", |it| {
        it["data"]["token"].is_string() && decoded(&it["data"]["token"]) == "none"
    })
}

fn says_replaced(addon: &Value) -> bool {
    (addon["status"]["warnings"].to_string()).contains("cloud is replaced by the copy of")
}

fn write_login(kube: &Kube, name: &str) {
    let mut login = secret(
        name,
        &json!({"password": "unused", "token": token("login")}),
    );
    login["type"] = "kubernetes.io/basic-auth".into();
    kube.apply(&login);
}

#[test]
fn a_chart_keeps_its_own_secret_until_the_copy_is_written() {
    let secrets = json!([copy("cloud", "cloud")]);
    let (life, v1) = with_empty_secret();
    let set_own = |it: &Value| life.set(&json!({"secrets": it}));
    let set_stacks =
        |it: &Value| set_overrides(&life.site, (&v1.name, &v1), &json!([{"secrets": it}]));
    for set in [&set_own as &dyn Fn(&Value), &set_stacks] {
        set(&secrets);
        life.is_false("Healthy", &["not copied yet", "/cloud"]);
        assert!(!says_replaced(&life.is_false("InSync", &["/cloud"])));
        (life.kube).patch(
            "Secret",
            "cloud",
            &json!({"stringData": {"token": "edited"}}),
        );
        await_empty(&life);
        life.kube.delete("Secret", "cloud");
        let uid = await_empty(&life)["metadata"]["uid"].take();

        write_token(&life.site.kube, "cloud", "1");
        life.wait_until(|it| is_ready(it) && is_true(it, "InSync") && says_replaced(it));
        let copied = await_token(&life.kube, "cloud", "1");
        life.reconcile();
        assert!(copied["data"]["note"].is_null());
        assert_eq!(life.kube.get("Secret", "cloud"), copied);

        set(&Value::Null);
        assert_eq!(await_empty(&life)["metadata"]["uid"], uid);
        life.wait_until(|it| is_ready(it) && !says_replaced(it));
        life.site.kube.delete("Secret", "cloud");
    }
}

#[test]
fn a_charts_secret_returns_in_place_of_a_copy_of_another_type() {
    let (life, v1) = with_empty_secret();
    write_login(&life.site.kube, "cloud");
    let overrides = json!([{"secrets": [copy("cloud", "cloud")]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides);
    await_token(&life.kube, "cloud", "login");
    life.wait_until(|it| is_ready(it) && says_replaced(it));

    let (status, text) = diff_with(&life, &v1, &cluster_stack(&v1));
    assert!(
        status == Some(0) && text.contains("/cloud would be deleted and created"),
        "{text}"
    );

    set_overrides(&life.site, (&v1.name, &v1), &Value::Null);
    let returned = await_empty(&life);
    assert!(returned["type"] == "Opaque" && returned["data"]["password"].is_null());
    life.settled();
}

#[test]
fn a_strangers_secret_is_borrowed_unless_it_has_another_type() {
    let (life, _) = with_empty_secret();
    write_token(&life.kube, "theirs", "theirs");
    write_login(&life.kube, "login");
    let login = life.kube.get("Secret", "login");
    write_token(&life.site.kube, "cloud", "1");

    life.set(&json!({"secrets": [copy("cloud", "theirs"), copy("cloud", "login")]}));
    await_token(&life.kube, "theirs", "1");
    let refused = life.not_ready(&["/login", "someone else has created"]);
    assert_eq!(reason(&refused, "Ready"), "ImmutableField");
    assert_eq!(life.kube.get("Secret", "login"), login);

    life.set(&json!({"secrets": null}));
    await_token(&life.kube, "theirs", "theirs");
    life.settled();
}
