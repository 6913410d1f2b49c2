//! A folder of manifests that is applied again and again, as a tool for Git does.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::installation::shell;
use crate::support::kube::{MANAGER, describe, text};
use crate::support::management::Management;
use crate::support::process::scratch;

pub struct Git {
    folder: TempDir,
    is_stopped: Arc<AtomicBool>,
    syncs: Option<JoinHandle<usize>>,
}

impl Git {
    /// Writes a file for each object, and begins to sync.
    pub fn sync(management: &Arc<Management>, objects: &[Value]) -> Self {
        let (folder, is_stopped) = (scratch("git"), Arc::new(AtomicBool::new(false)));
        for object in objects {
            let file = folder
                .path()
                .join(format!("{}.yaml", text(&object["metadata"]["name"])));
            std::fs::write(file, describe(object)).expect("write a manifest");
        }
        // As the manager that has created the objects, so that it need not force anything.
        let script = format!(
            "kubectl apply --server-side --field-manager {MANAGER} -f {}",
            folder.path().display()
        );
        let (management, stop) = (management.clone(), is_stopped.clone());
        let syncs = thread::spawn(move || {
            let sync = || {
                shell(&management.server, &script);
                thread::sleep(Duration::from_secs(1));
            };
            std::iter::from_fn(|| (!stop.load(Ordering::Relaxed)).then(sync)).count()
        });
        Self {
            folder,
            is_stopped,
            syncs: Some(syncs),
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    #[track_caller]
    pub fn assert_no_sync_has_failed(&self) {
        assert!(
            self.syncs.as_ref().is_some_and(|it| !it.is_finished()),
            "a sync has failed"
        );
    }
}

impl Drop for Git {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let synced = self.syncs.take().and_then(|it| it.join().ok());
        assert!(thread::panicking() || synced > Some(0), "a sync has failed");
    }
}
