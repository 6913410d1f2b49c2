//! The etcd behind the API servers.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::api_server::go_program;
use super::process::{Process, free_port, scratch};
use super::wait::eventually;

static SHARED: Mutex<Weak<Etcd>> = Mutex::new(Weak::new());

pub struct Etcd {
    pub url: String,
    port: u16,
    peer: String,
    process: Mutex<Option<Process>>,
    folder: TempDir,
}

/// A snapshot, with the revisions that its keys had.
pub struct Backup(TempDir);

impl Etcd {
    /// The one that servers share, which runs for as long as any of them does.
    pub fn shared() -> Arc<Self> {
        let mut running = SHARED.lock();
        running.upgrade().unwrap_or_else(|| {
            let etcd = Arc::new(Self::start());
            *running = Arc::downgrade(&etcd);
            etcd
        })
    }

    pub fn is_shared(&self) -> bool {
        std::ptr::eq(SHARED.lock().as_ptr(), self)
    }

    pub fn start() -> Self {
        let port = free_port();
        let etcd = Self {
            url: format!("http://127.0.0.1:{port}"),
            port,
            peer: format!("http://127.0.0.1:{}", free_port()),
            process: Mutex::default(),
            folder: scratch("etcd"),
        };
        etcd.launch();
        etcd
    }

    pub fn cpu_time(&self) -> Duration {
        self.process
            .lock()
            .as_ref()
            .map_or(Duration::ZERO, Process::cpu_time)
    }

    pub fn compact(&self, revision: &str) {
        run(self.etcdctl(self.folder.path()).args(["compact", revision]));
    }

    pub fn back_up(&self) -> Backup {
        let folder = scratch("backup");
        run(self
            .etcdctl(folder.path())
            .args(["snapshot", "save", "snapshot"]));
        Backup(folder)
    }

    /// Starts over from a backup, or from nothing.
    pub fn restore(&self, backup: Option<&Backup>) {
        *self.process.lock() = None;
        fs::remove_dir_all(self.folder.path().join("data")).expect("remove etcd's data");
        if let Some(Backup(folder)) = backup {
            run(self
                .etcdctl(self.folder.path())
                .args(["snapshot", "restore"])
                .arg(folder.path().join("snapshot"))
                .args(self.membership()));
        }
        self.launch();
    }

    fn launch(&self) {
        let mut process = Process::start(
            go_program("etcd", self.folder.path())
                // Before 3.5, etcd starts on Arm only when asked to.
                .env("ETCD_UNSUPPORTED_ARCH", "arm64")
                .arg(format!("--listen-client-urls={}", self.url))
                .arg(format!("--advertise-client-urls={}", self.url))
                .arg(format!("--listen-peer-urls={}", self.peer))
                .args(self.membership()),
            &self.folder.path().join("etcd.log"),
        );
        eventually("etcd to listen", || {
            process.assert_running();
            TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).map_err(|error| error.to_string())
        });
        *self.process.lock() = Some(process);
    }

    fn membership(&self) -> [String; 3] {
        [
            "--data-dir=data".to_owned(),
            format!("--initial-advertise-peer-urls={}", self.peer),
            format!("--initial-cluster=default={}", self.peer),
        ]
    }

    fn etcdctl(&self, folder: &Path) -> Command {
        let mut command = go_program("etcdctl", folder);
        command.arg(format!("--endpoints={}", self.url));
        command
    }
}

fn run(command: &mut Command) {
    let output = command.output().expect("run etcdctl");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
}
