//! The `clusterstack` binary, run as a user would run it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::ops::RangeBounds;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::api_server::{ApiServer, User};
use super::path_from;
use super::process::{Process, free_port, scratch};
use super::stack::{Stack, write_folder};
use super::wait::{block_on, eventually};

/// The debug message with which each reconcile ends. The oldest binary that records `testdata/released` has the second.
const RECONCILE_DONE: [&str; 2] = ["reconcile done", "pass done"];

/// The binary under test: `CLUSTERSTACK_BIN`, or else the one that Cargo built.
pub fn binary() -> PathBuf {
    path_from("CLUSTERSTACK_BIN")
        .or_else(|| option_env!("CARGO_BIN_EXE_clusterstack").map(PathBuf::from))
        // Cargo does not tell an example, but puts it one folder below the binary.
        .or_else(|| {
            Some(
                env::current_exe()
                    .ok()?
                    .parent()?
                    .with_file_name("clusterstack"),
            )
        })
        .expect("the path of the binary")
}

/// `clusterstack run` with its settings, its cache and its log, which all outlast a restart.
///
/// It runs outside the checkout, with an empty `PATH`, and can reach loopback servers only.
pub struct Operator {
    /// The binary of its next start.
    pub program: PathBuf,
    process: Option<Process>,
    flags: BTreeMap<String, String>,
    variables: BTreeMap<String, OsString>,
    folder: TempDir,
}

impl Operator {
    /// Not started yet. Every chart repository is replaced by `chart_mirror`.
    pub fn new(management: &ApiServer, github_api_url: &str, chart_mirror: &str) -> Self {
        let folder = scratch("operator");
        let kubeconfig = folder.path().join("kubeconfig");
        let kubeconfig = management.write_kubeconfig(User::Operator, kubeconfig);
        let address = || format!("127.0.0.1:{}", free_port());
        let mut operator = Self {
            program: binary(),
            process: None,
            flags: BTreeMap::new(),
            variables: BTreeMap::new(),
            folder,
        };
        let (home, cache) = (operator.folder.path().to_owned(), operator.cache_dir());
        operator
            .env("PATH", "")
            .env("HOME", home)
            .env("KUBECONFIG", kubeconfig)
            .env("GITHUB_API_URL", github_api_url)
            .flag("--chart-mirror", &format!("*={chart_mirror}"))
            .flag("--cache-dir", &cache.to_string_lossy())
            .flag("--leader-elect", "false")
            .flag("--metrics-bind-address", &address())
            .flag("--health-probe-bind-address", &address());
        operator
    }

    /// Sets a flag for the next start.
    pub fn flag(&mut self, name: &str, value: &str) -> &mut Self {
        self.flags.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn remove_flag(&mut self, name: &str) -> &mut Self {
        self.flags.remove(name);
        self
    }

    /// Replaces its kubeconfig, for the next start.
    pub fn use_kubeconfig(&self, kubeconfig: &Value) {
        let path = self.folder.path().join("kubeconfig");
        std::fs::write(path, kubeconfig.to_string()).expect("write a kubeconfig");
    }

    /// Sets a variable for the next start.
    pub fn env(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.into());
        self
    }

    /// Starts it, and does not wait for it.
    pub fn spawn(&mut self) {
        assert!(self.process.is_none(), "the operator runs already");
        let flags = self.flags.iter();
        self.process = Some(Process::start(
            Command::new(&self.program)
                .arg("run")
                .args(flags.map(|(name, value)| format!("{name}={value}")))
                .env_clear()
                .envs(&self.variables)
                .current_dir(self.folder.path()),
            &self.log_path(),
        ));
    }

    /// Starts it, and waits until it says that it is ready.
    pub fn start(&mut self) {
        self.spawn();
        eventually("the operator to be ready", || {
            self.process().assert_running();
            self.probe("/readyz")
        });
    }

    /// Sends SIGTERM, and waits for the exit.
    pub fn terminate(&mut self) -> ExitStatus {
        self.process().signal("TERM");
        self.wait_for_exit()
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let status = eventually("the operator to exit", || {
            self.process().exit_status().ok_or("it runs".to_owned())
        });
        self.process = None;
        status
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills it, and starts it again with the same cache.
    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Fails if it has panicked, or has ended without being told to.
    pub fn assert_sound(&mut self) {
        if let Some(process) = &mut self.process {
            process.assert_running();
        }
        let log = self.log();
        assert!(!log.contains("panicked"), "the operator panicked:\n{log}");
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("a started operator")
    }

    /// Runs another command of the binary, with the operator's kubeconfig and mirror.
    pub fn command(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(binary());
        command.args(arguments).env_clear().envs(&self.variables);
        if !["status", "inventory"].contains(&arguments[0])
            && (arguments[0] != "rollout" || arguments[1] == "plan")
        {
            command.arg(format!("--chart-mirror={}", self.flags["--chart-mirror"]));
        }
        command.output().expect("run clusterstack")
    }

    /// Runs a line as a user would paste it into a shell, with `clusterstack` and `kubectl` at hand.
    pub fn shell(&self, line: &str, folder: &std::path::Path) -> Output {
        let programs = [binary(), super::program("kubectl")];
        let path = env::join_paths(programs.iter().filter_map(|it| it.parent()));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", line]).current_dir(folder);
        shell.env_clear().envs(&self.variables);
        shell.env("PATH", path.expect("plain paths"));
        shell.output().expect("run a shell")
    }

    /// Runs a command on a release in a folder. Gives its exit status and all that it printed.
    pub fn command_on(
        &self,
        command: &str,
        stack: &Stack,
        arguments: &[&str],
    ) -> (Option<i32>, String) {
        let folder = scratch("release");
        let release = folder.path().join(stack.tag());
        write_folder(&release, &stack.pack());
        let output = self.command(&[&[command, &release.to_string_lossy()], arguments].concat());
        let printed = [output.stdout, output.stderr].concat();
        (
            output.status.code(),
            String::from_utf8_lossy(&printed).into(),
        )
    }

    /// The processor time that it has used.
    pub fn cpu_time(&mut self) -> Duration {
        self.process().cpu_time()
    }

    /// A field of its status in `/proc`, such as `VmRSS`, in MiB.
    pub fn memory(&mut self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process().id()));
        let status = status.expect("Linux's /proc");
        let line = status.lines().find(|line| line.starts_with(field));
        let kib = line.and_then(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok());
        kib.expect("a size") / 1024.0
    }

    /// How many reconciles it has made over objects of a kind.
    pub fn reconciles(&self, kind: &str) -> u64 {
        let prefix = format!("clusterstack_pass_duration_seconds_count{{kind=\"{kind}\"}} ");
        let metrics = self.metrics();
        let count = metrics.lines().find_map(|line| line.strip_prefix(&prefix));
        count.map_or(0, |count| count.parse().expect("a count"))
    }

    /// How many reconciles of one object it has ended, over all of its starts. Only its debug log says so.
    pub fn reconciles_of(&self, kind: &str, namespace: &str, name: &str) -> usize {
        let (log, object) = (self.log(), format!("{namespace}/{name}"));
        // The last line may be half written.
        let entries = (log.lines()).filter_map(|it| serde_json::from_str::<Value>(it).ok());
        let ends = entries.filter(|it| RECONCILE_DONE.iter().any(|done| it["message"] == *done));
        (ends.filter(|it| it["span"]["kind"] == kind && it["span"]["object"] == object)).count()
    }

    /// The sum of the samples of a metric whose name and labels begin like this, after `clusterstack_`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let (metrics, prefix) = (self.metrics(), format!("clusterstack_{prefix}"));
        let lines = metrics.lines().filter(|line| line.starts_with(&prefix));
        lines
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }

    /// Waits until that sum is in a range.
    #[track_caller]
    pub fn await_metric(&self, prefix: &str, wanted: impl RangeBounds<f64>) {
        eventually(prefix, || {
            let sum = self.metric(prefix);
            wanted.contains(&sum).then_some(()).ok_or(sum.to_string())
        });
    }

    /// Waits until it has made so many reconciles over ClusterAddons since its start.
    pub fn await_addon_reconciles(&self, wanted: u64) {
        eventually(&format!("{wanted} reconciles"), || {
            let made = self.reconciles("ClusterAddon");
            (made >= wanted).then_some(()).ok_or(format!("{made}"))
        });
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.path().join("operator.log")
    }

    /// What it has printed, over all of its starts.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_path()).unwrap_or_default()
    }

    pub fn probe(&self, path: &str) -> Result<String, String> {
        self.get("--health-probe-bind-address", path)
    }

    pub fn metrics(&self) -> String {
        self.scrape().expect("metrics")
    }

    pub fn scrape(&self) -> Result<String, String> {
        self.get("--metrics-bind-address", "/metrics")
    }

    fn get(&self, address_flag: &str, path: &str) -> Result<String, String> {
        let address = self.flags.get(address_flag);
        let address = address.filter(|address| address.starts_with("127.0.0.1:"));
        let url = format!("http://{}{path}", address.ok_or("it does not listen")?);
        block_on(async {
            // Without roots, building a client costs next to nothing.
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
            let response = client.build()?.get(url).send().await?;
            Ok((response.status(), response.text().await?))
        })
        .map_err(|error: reqwest::Error| error.to_string())
        .and_then(|(status, body)| {
            if status.is_success() {
                Ok(body)
            } else {
                Err(format!("{status}: {body}"))
            }
        })
    }
}
