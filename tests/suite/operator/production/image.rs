//! The README's commands as they stand, with the image that they build as the pod.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::installation::{HOME, Installation, shell};
use crate::support::kube::{documents, items, text};
use crate::support::management::shared_workload;
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::registry::{Registry, USER};
use crate::support::site::{ADDON, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::{Stack, write_folder};
use crate::support::{package_dir, program, steps_of};

const CA_BUNDLE: &str = "etc/ssl/certs/ca-certificates.crt";
const ACCOUNT: &str = "var/run/secrets/kubernetes.io/serviceaccount";

/// Starts a script in the checkout, with our programs on the path and all that `make` builds in `folder`.
fn prelude(folder: &Path) -> String {
    let [binary, tools] = [binary(), program("helm").with_file_name("")];
    let (path, folder) = (std::env::var("PATH").unwrap(), folder.display());
    format!(
        "cd '{0}'; export CLUSTERSTACK_BIN='{1}' TOOLS_DIR='{2}' DIST='{folder}/dist' PATH='{3}:{2}:{path}'\n",
        package_dir().display(),
        binary.display(),
        tools.display(),
        binary.with_file_name("").display(),
    )
}

/// Plays the kubelet. Unpacks the Deployment's image into `root`, and writes a script that runs it as the pod would.
fn write_pod(installation: &Installation, folder: &Path) {
    let deployment = (installation.management.server.kube(HOME)).get("Deployment", "clusterstack");
    let pod = &deployment["spec"]["template"]["spec"];
    let (container, root) = (&pod["containers"][0], folder.join("root"));
    let (image, shown) = (text(&container["image"]), root.display());
    let config = installation.shell(&format!(
        "mkdir {shown}; crane export {image} - | tar -xpC {shown}; crane config {image}"
    ));
    let config = serde_json::from_str::<Value>(&config).unwrap()["config"].take();
    let user = &pod["securityContext"]["runAsUser"];
    assert_eq!(
        (user, &config["User"]),
        (&json!(65532), &json!("65532:65532"))
    );
    // In a user namespace the files seem to be the user's own, so their modes are checked here.
    let closed = format!("find {shown} -mindepth 1 ! -perm -o=r -o -perm -u=x ! -perm -o=x");
    assert_eq!(installation.shell(&closed), "");

    let kubeconfig = installation.kubeconfig();
    let (cluster, token) = (
        &kubeconfig["clusters"][0]["cluster"],
        text(&kubeconfig["users"][0]["user"]["token"]),
    );
    let authority = BASE64_STANDARD
        .decode(text(&cluster["certificate-authority-data"]))
        .unwrap();
    let account = [
        ("ca.crt", authority),
        ("token", token.into()),
        ("namespace", HOME.into()),
    ];
    write_folder(
        &root.join(ACCOUNT),
        &account.map(|(name, it)| (name.to_owned(), it)).into(),
    );
    let (host, port) = text(&cluster["server"])["https://".len()..]
        .rsplit_once(':')
        .unwrap();

    let mut mounts = String::from(
        "mkdir -p root/proc root/dev; mount --bind root root; mount --rbind /proc root/proc; mount --rbind /dev root/dev",
    );
    for path in items(&container["volumeMounts"])
        .iter()
        .map(|it| text(&it["mountPath"]))
    {
        write!(
            mounts,
            "; mkdir -p root{path} volumes{path}; mount --bind volumes{path} root{path}"
        )
        .unwrap();
    }
    let words = items(&config["Entrypoint"])
        .iter()
        .chain(items(&container["args"]));
    let command = words.map(text).collect::<Vec<_>>().join(" ");
    // The harness's own flags follow its `run`.
    let script = format!(
        r#"#!/bin/sh
shift; cd {}; unset KUBECONFIG HOME
export PATH=/usr/bin:/bin KUBERNETES_SERVICE_HOST={host} KUBERNETES_SERVICE_PORT={port} HOSTNAME=pod
exec unshare --map-root-user --mount sh -ec '{mounts}; mount -o remount,bind,ro root
exec unshare --map-user={user} --map-group={user} --root=root {command} "$@"' sh "$@"
"#,
        folder.display()
    );
    fs::write(folder.join("pod"), script).unwrap();
    fs::set_permissions(folder.join("pod"), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Installs a class from a registry for which only a certificate in the image's bundle vouches.
fn assert_reaches(registry: &Registry, site: &Site, folder: &Path) {
    let (stack, release) = (Stack::multi_stage(), folder.join("release"));
    write_folder(&release, &stack.pack());
    shell(
        shared_workload(),
        &format!(
            "{}OCI_USERNAME={USER} OCI_PASSWORD={SECRET} clusterstack publish {} oci://{} --ca-file {}",
            prelude(folder),
            release.display(),
            registry.repository(),
            registry.ca_file().display()
        ),
    );
    let login = json!({"username": USER, "password": SECRET});
    (site.kube).apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": login}));
    let mut subscription = cluster_stack(&stack);
    subscription["spec"]["source"] =
        json!({"oci": {"repository": registry.repository()}, "secretRef": {"name": "login"}});
    site.kube.apply(&subscription);
    site.wait_ready(STACK, &stack.name);
}

#[test]
fn the_readme_leads_to_a_cluster_with_addons_from_the_image() {
    let (installation, registry, folder) =
        (Installation::empty(), Registry::open(), scratch("image"));
    let mut site = Site::prepare_in(installation.management.clone(), "default");
    let mut stack = Stack::multi_stage().named("basic");
    stack.provider = "docker".into();
    site.publish(&stack);
    let [commands, _] = steps_of("../README.md");
    let starts = ["make", "helm", "kubectl", "clusterstack"];
    assert_eq!(
        commands
            .lines()
            .filter(|line| starts.iter().any(|it| line.starts_with(it)))
            .count(),
        5
    );
    let commands = commands.replace("registry.example.org", &registry.host);
    let prelude = format!(
        "{}export GITHUB_API_URL={}\n",
        prelude(folder.path()),
        site.github.api_url()
    );
    installation.shell(&format!("{prelude}{commands}"));
    installation.start_controllers();

    write_pod(&installation, folder.path());
    let (private, bundle) = (
        Registry::with_password(),
        folder.path().join("root").join(CA_BUNDLE),
    );
    let authorities = [&bundle, &private.ca_file()].map(|it| fs::read_to_string(it).unwrap());
    assert!(authorities[0].contains("BEGIN CERTIFICATE"));
    fs::write(bundle, authorities.join("\n")).unwrap();
    site.operator.program = folder.path().join("pod");
    for flag in ["--cache-dir", "--leader-elect", "--namespace"] {
        site.operator.remove_flag(flag);
    }
    site.operator.start();
    site.wait_ready(STACK, "docker");
    let process = format!("/proc/{}", site.operator.process().id());
    let read = |name: &str| fs::read_to_string(format!("{process}/{name}")).unwrap();
    assert!(
        read("uid_map").trim_start().starts_with("65532 ")
            && read("status").contains("CapEff:\t0000000000000000")
    );
    assert!(
        fs::write(format!("{process}/root/file"), "")
            .unwrap_err()
            .to_string()
            .contains("Read-only")
    );
    assert!(
        fs::read_dir(folder.path().join("volumes/cache"))
            .unwrap()
            .count()
            > 0
    );

    // This adds to the generated Cluster what Cluster API would.
    let generated = site.kube.get("Cluster", "dev");
    let mut cluster = site.cluster(&stack);
    "dev".clone_into(&mut cluster.name);
    assert_eq!(
        generated["spec"]["topology"]["classRef"]["name"],
        cluster.class
    );
    cluster.provision(shared_workload());
    site.wait_ready(ADDON, &cluster.addon());
    assert!(
        installation
            .shell(&format!("{prelude}clusterstack status"))
            .contains("Cluster default/dev: ready")
    );
    assert_reaches(&private, &site, folder.path());
}

#[test]
fn the_steps_of_a_release_give_a_chart_and_assets_that_name_the_image() {
    let (registry, folder) = (Registry::with_password(), scratch("release"));
    let (host, shown) = (&registry.host, folder.path().display());
    write_folder(
        folder.path(),
        &[("config.json".into(), registry.docker_config().into())].into(),
    );
    let printed = shell(
        shared_workload(),
        &format!(
            "{}export DOCKER_CONFIG={shown} SSL_CERT_FILE={}
             make cli assets push-chart IMAGE=registry.example.org/operator CHARTS=oci://{host}/charts >&2
             cd $DIST/assets; sha256sum --check --quiet SHA256SUMS; grep -q clusterstack-linux- SHA256SUMS
             grep -q registry.example.org/operator: install.yaml; grep -q =registry.example.org/operator addon-components.yaml
             helm pull oci://{host}/charts/clusterstack --untar >&2; helm template x ./clusterstack",
            prelude(folder.path()),
            registry.ca_file().display()
        ),
    );
    let deployment = documents(&printed)
        .into_iter()
        .find(|it| it["kind"] == "Deployment")
        .unwrap();
    let image = &deployment["spec"]["template"]["spec"]["containers"][0]["image"];
    assert_eq!(
        image,
        concat!("registry.example.org/operator:", env!("CARGO_PKG_VERSION"))
    );
}
