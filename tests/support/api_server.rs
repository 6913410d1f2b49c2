//! Real Kubernetes API servers, on loopback or on the address of the tests' node.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::etcd::{Backup, Etcd};
use super::kube::{Kube, text};
use super::process::{Process, free_port, scratch};
use super::program;
use super::wait::{block_on, eventually_after};

/// Who calls an API server. Both may do everything; the audit log follows the operator only.
#[derive(Clone, Copy)]
pub enum User {
    Admin,
    Operator,
}

impl User {
    fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Operator => "operator",
        }
    }

    /// New for each run, so that nobody else on this machine can use the servers.
    pub fn token(self) -> String {
        static RANDOM: LazyLock<String> = LazyLock::new(|| {
            let mut bytes = [0; 16];
            aws_lc_rs::rand::fill(&mut bytes).expect("random bytes");
            hex::encode(bytes)
        });
        format!("{}-{}", self.name(), *RANDOM)
    }
}

/// One request of the operator, from the audit log.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Request {
    pub verb: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
}

impl Request {
    /// Whether it asked for a change. A dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }
}

/// A `kube-apiserver`. Dropping it kills it.
pub struct ApiServer {
    process: Mutex<Process>,
    arguments: Vec<String>,
    garbage_collector: Mutex<Option<Process>>,
    /// How far the audit log has been read, and what it had.
    audited: Mutex<(u64, Vec<Request>)>,
    url: String,
    ca: String,
    kube: Kube,
    folder: TempDir,
    etcd: Arc<Etcd>,
}

impl ApiServer {
    pub fn start() -> Self {
        Self::start_with(Etcd::shared(), &[])
    }

    /// A server that records the operator's [`requests`](Self::requests).
    pub fn audited() -> Self {
        Self::start_with(Etcd::shared(), AUDIT)
    }

    /// An audited server with an etcd of its own, which can [start over](Self::start_over).
    pub fn restorable() -> Self {
        Self::start_with(Arc::new(Etcd::start()), AUDIT)
    }

    /// An audited server on which a ServiceAccount may do only what it is granted.
    pub fn with_rbac() -> Self {
        Self::start_with(
            Etcd::shared(),
            &[AUDIT, &["--authorization-mode=RBAC"]].concat(),
        )
    }

    /// An audited server with an etcd of its own, and with these flags.
    pub fn with_flags(flags: &[&str]) -> Self {
        Self::start_with(Arc::new(Etcd::start()), &[AUDIT, flags].concat())
    }

    /// A server with RBAC that pods reach at `address`, and that reaches them through their Services.
    pub fn for_node(address: Ipv4Addr) -> Self {
        Self::start_at(address, Arc::new(Etcd::start()), &[AUDIT, NODE].concat())
    }

    fn start_with(etcd: Arc<Etcd>, flags: &[&str]) -> Self {
        Self::start_at(Ipv4Addr::LOCALHOST, etcd, flags)
    }

    fn start_at(address: Ipv4Addr, etcd: Arc<Etcd>, flags: &[&str]) -> Self {
        let folder = scratch("api-server");
        let ca = write_settings(folder.path(), address);
        let port = free_port();
        let prefix = folder.path().file_name().expect("a folder name");
        let mut arguments = vec![
            format!("--etcd-servers={}", etcd.url),
            format!("--etcd-prefix=/{}", prefix.display()),
            format!("--bind-address={address}"),
            format!("--advertise-address={address}"),
            format!("--secure-port={port}"),
        ];
        arguments.extend(FLAGS.iter().chain(flags).map(ToString::to_string));
        let url = format!("https://{address}:{port}");
        let kube = Kube::new(&url, &ca, &User::Admin.token());
        Self {
            process: Mutex::new(launch(folder.path(), &arguments, &kube)),
            arguments,
            garbage_collector: Mutex::default(),
            audited: Mutex::default(),
            url,
            ca,
            kube,
            folder,
            etcd,
        }
    }

    /// Ends the process as `kill -9` does. Its data stays.
    pub fn kill(&self) {
        self.process.lock().kill();
    }

    /// Starts it again at the same address.
    pub fn revive(&self) {
        *self.process.lock() = launch(self.folder.path(), &self.arguments, &self.kube);
    }

    /// Puts an object into etcd as it is. Through the API it would lose its UID and its field managers.
    pub fn restore(&self, object: &Value) {
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let (name, namespace) = (text(&metadata["name"]), metadata["namespace"].as_str());
        let group = text(&object["apiVersion"])
            .split_once('/')
            .map(|(group, _)| group);
        let prefix = self
            .folder
            .path()
            .file_name()
            .and_then(|name| name.to_str());
        let ending = if kind.ends_with('s') { "es" } else { "s" };
        let plural = kind.to_lowercase() + ending;
        // Only custom resources are stored under their group.
        let group = group.filter(|group| group.ends_with(".x-k8s.io"));
        let key = [
            Some(""),
            prefix,
            group,
            Some(&plural),
            namespace,
            Some(name),
        ];
        let key: Vec<_> = key.into_iter().flatten().collect();
        let entry = json!({
            "key": BASE64_STANDARD.encode(key.join("/")),
            "value": BASE64_STANDARD.encode(object.to_string()),
        });
        let put = block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
            let request = client.build()?.post(format!("{}/v3/kv/put", self.etcd.url));
            request.json(&entry).send().await?.error_for_status()
        });
        put.expect("etcd's consent");
        let kube = self.kube(namespace.unwrap_or_default());
        kube.wait_until(kind, name, |it| it["metadata"]["uid"] == metadata["uid"]);
    }

    pub fn address(&self) -> SocketAddr {
        self.url["https://".len()..].parse().expect("an address")
    }

    /// The certificate of its authority, as PEM.
    pub fn ca(&self) -> &str {
        &self.ca
    }

    /// The processor time that it has used, and that its etcd has.
    pub fn cpu_time(&self) -> [Duration; 2] {
        [self.process.lock().cpu_time(), self.etcd.cpu_time()]
    }

    /// Makes etcd forget all that happened before this resource version.
    pub fn compact(&self, version: &str) {
        assert!(!self.etcd.is_shared(), "start a server with its own etcd");
        self.etcd.compact(version);
    }

    pub fn back_up(&self) -> Backup {
        self.etcd.back_up()
    }

    /// Comes back at the same address with what the backup holds, or empty without one.
    pub fn start_over(&self, backup: Option<&Backup>) {
        assert!(!self.etcd.is_shared(), "start a restorable server");
        self.kill();
        self.etcd.restore(backup);
        self.revive();
    }

    /// The administrator's client, working in `namespace`.
    pub fn kube(&self, namespace: &str) -> Kube {
        self.kube.in_namespace(namespace)
    }

    pub fn kubeconfig(&self, user: User) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user.name()}}],
            "clusters": [{"name": "local", "cluster": {
                "server": self.url,
                "certificate-authority-data": BASE64_STANDARD.encode(&self.ca),
            }}],
            "users": [{"name": user.name(), "user": {"token": user.token()}}],
        })
    }

    /// Writes a kubeconfig to `path`.
    pub fn write_kubeconfig(&self, user: User, path: PathBuf) -> PathBuf {
        fs::write(&path, self.kubeconfig(user).to_string()).expect("write a kubeconfig");
        path
    }

    /// Every request that the operator has made of an [`audited`](Self::audited) server.
    pub fn requests(&self) -> Vec<Request> {
        let (offset, requests) = &mut *self.audited.lock();
        let mut log = File::open(self.folder.path().join("audit.log")).expect("an audit log");
        let mut new = Vec::new();
        (log.seek(SeekFrom::Start(*offset)))
            .and_then(|_| log.read_to_end(&mut new))
            .expect("read the audit log");
        // The last line may be half written.
        let lines = new.split_inclusive(|byte| *byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            requests.push(serde_json::from_slice(line).expect("an audit event"));
            *offset += line.len() as u64;
        }
        requests.clone()
    }

    /// Those of them that asked for a change.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.requests().into_iter().filter(Request::is_write);
        writes.map(|it| format!("{} {}", it.verb, it.uri)).collect()
    }

    /// Starts `kube-controller-manager`, to delete objects whose owner is gone and to aggregate roles.
    ///
    /// It looks for new kinds only twice a minute, so install CRDs first.
    pub fn collect_garbage(&self) {
        let folder = self.folder.path();
        self.write_kubeconfig(User::Admin, folder.join("kubeconfig"));
        *self.garbage_collector.lock() = Some(Process::start(
            go_program("kube-controller-manager", folder).args([
                "--kubeconfig=kubeconfig",
                "--controllers=garbagecollector,namespace,clusterrole-aggregation",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=500",
            ]),
            &folder.join("kube-controller-manager.log"),
        ));
    }
}

fn launch(folder: &Path, arguments: &[String], kube: &Kube) -> Process {
    let mut command = go_program("kube-apiserver", folder);
    let mut process = Process::start(command.args(arguments), &folder.join("kube-apiserver.log"));
    // Several may start at once.
    eventually_after(Duration::from_mins(1), "the API server to be ready", || {
        process.assert_running();
        kube.get_path("/readyz")?;
        kube.get_path("/api/v1/namespaces/kube-system")
    });
    process
}

/// The operator, where the chart has installed it.
pub const ACCOUNT: &str = "system:serviceaccount:clusterstack-system:clusterstack";

const AUDIT: &[&str] = &[
    "--audit-policy-file=audit-policy.json",
    "--audit-log-path=audit.log",
    "--audit-log-maxsize=10000",
];

/// These replace their namesakes in [`FLAGS`].
const NODE: &[&str] = &[
    "--authorization-mode=RBAC",
    "--endpoint-reconciler-type=lease",
    "--enable-aggregator-routing=false",
    "--kubelet-preferred-address-types=InternalIP",
    // A privileged container could write to the machine's /proc/sys.
    "--allow-privileged=false",
];

const FLAGS: &[&str] = &[
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/16",
    // Reach APIServices and webhooks through their endpoints, of which there are none. Otherwise
    // the server would dial their cluster IPs, which may be real addresses near this machine.
    "--enable-aggregator-routing",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--token-auth-file=tokens.csv",
    "--service-account-issuer=https://127.0.0.1",
    "--service-account-key-file=server.pub",
    "--service-account-signing-key-file=server.key",
    "--allow-privileged",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
];

/// Writes the files that the flags name, and returns the CA's certificate.
fn write_settings(folder: &Path, address: Ipv4Addr) -> String {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (authority.distinguished_name).push(DnType::CommonName, "test CA");
    let authority =
        CertifiedIssuer::self_signed(authority, KeyPair::generate().expect("a key")).expect("a CA");
    let key = KeyPair::generate().expect("a key");
    // Pods know the server by the first address of the Services' range.
    let certificate = CertificateParams::new([address.to_string(), "10.96.0.1".to_owned()])
        .and_then(|server| server.signed_by(&key, &authority))
        .expect("a certificate");

    let tokens = [User::Admin, User::Operator]
        .map(|user| format!("{},{1},{1},system:masters\n", user.token(), user.name()));
    let audit_policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["ResponseStarted", "ResponseComplete"],
        "rules": [{"level": "Metadata", "users": [User::Operator.name(), ACCOUNT]}],
    });
    for (name, content) in [
        ("server.crt", certificate.pem()),
        ("server.key", key.serialize_pem()),
        ("server.pub", key.public_key_pem()),
        ("tokens.csv", tokens.concat()),
        ("audit-policy.json", audit_policy.to_string()),
    ] {
        fs::write(folder.join(name), content).expect("write the server's settings");
    }
    authority.pem()
}

pub(super) fn go_program(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(program(name));
    // These servers are short-lived, and collecting garbage is much of the cost of starting one.
    command.env_clear().env("GOGC", "400").current_dir(folder);
    // That would take too much memory with thousands of watches.
    command.env("GOMEMLIMIT", "5GiB");
    command
}
