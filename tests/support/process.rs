//! Child processes and scratch folders that cannot outlive this process.
//!
//! Destructors do not run for statics or after `kill -9`. So every child joins one process group,
//! and a shell that watches a pipe kills that group and removes the folders when the pipe closes.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;

/// A killed process can still finish a write, which would fail the first `rm`.
const SWEEP: &str = r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

static WATCHDOG: LazyLock<Watchdog> = LazyLock::new(Watchdog::start);

struct Watchdog {
    root: PathBuf,
    group: i32,
    /// Leads the group, and ends when its input, which only this process holds, closes.
    leader: Mutex<Child>,
    /// Reads from the leader, outside the group that it kills.
    sweeper: Mutex<Child>,
}

impl Watchdog {
    fn start() -> Self {
        let root = TempDir::with_prefix("clusterstack-")
            .expect("make a temporary folder")
            .keep();
        let mut leader = Command::new("cat")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("start cat");
        let group = i32::try_from(leader.id()).expect("a pid");
        let sweeper = Command::new("sh")
            .args(["-c", SWEEP, "watchdog", &group.to_string()])
            .arg(&root)
            .process_group(0)
            .stdin(leader.stdout.take().expect("a pipe"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("start sh");
        Self {
            root,
            group,
            leader: Mutex::new(leader),
            sweeper: Mutex::new(sweeper),
        }
    }
}

/// Ends every child and removes every scratch folder now, instead of just after the exit.
pub fn shut_down() {
    // Waiting closes the leader's input.
    for process in [&WATCHDOG.leader, &WATCHDOG.sweeper] {
        process.lock().wait().expect("wait for the watchdog");
    }
}

/// A new, empty folder.
pub fn scratch(purpose: &str) -> TempDir {
    TempDir::with_prefix_in(format!("{purpose}-"), &WATCHDOG.root).expect("make a scratch folder")
}

/// A loopback port that is free, and that this process hands out only once.
///
/// It lies below the kernel's own range, so no outgoing connection takes it before the child does.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id().wrapping_mul(7_919) % 20_000;
    (0..20_000)
        .map(|_| 10_000 + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000)
        .filter_map(|port| u16::try_from(port).ok())
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("a free port")
}

/// A running program whose output goes to a file. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, and appends what it prints to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let output = File::options()
            .create(true)
            .append(true)
            .open(log)
            .expect("open the log");
        let child = command
            .process_group(WATCHDOG.group)
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("share the log"))
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("start {}: {error}", command.get_program().display()));
        Self {
            child,
            log: log.to_owned(),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The processor time that it has used.
    pub fn cpu_time(&self) -> Duration {
        times_in_stat(&self.id().to_string(), 11)
    }

    /// Everything that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask for the exit status")
    }

    /// Fails, with its output, if it has ended.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("the process ended with {status}:\n{}", self.log());
        }
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&mut self, name: &str) {
        // Once it has been waited for, its id may be another process's.
        self.assert_running();
        let status = Command::new("sh")
            .args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()])
            .status()
            .expect("run kill");
        assert!(status.success(), "kill -s {name}: {status}");
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&mut self) {
        // Both fail only when it is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The processor time of this process's children that have ended.
pub fn children_cpu_time() -> Duration {
    times_in_stat("self", 13)
}

/// The sum of a user and a system time, which stand `skipped` fields after the name, in hundredths of a second.
fn times_in_stat(process: &str, skipped: usize) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).expect("Linux's /proc");
    let fields = stat.rsplit(')').next().expect("fields").split_whitespace();
    let ticks: u64 = fields
        .skip(skipped)
        .take(2)
        .flat_map(str::parse::<u64>)
        .sum();
    Duration::from_millis(ticks * 10)
}

/// The last lines of a log.
pub fn tail(log: &str, count: usize) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
