mod files;
mod finding;
mod forms;

use std::fs;

use tempfile::TempDir;

use super::{Edit, Move, Topology, write};
use crate::key::Key;
use crate::limits::Limits;

/// `CLASS` and `PATCH` stand for what a move changes, and `OLD` and `STAYS` for the same where it
/// must not.
const BLOCK: &str = "\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
  namespace: fleet
spec:
  topology:
    classRef:
      name: CLASS
    version: vPATCH
";

/// A v1beta1 Cluster on one line.
fn flow(name: &str, topology: &str) -> String {
    format!(
        "{{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, \
         metadata: {{name: {name}, namespace: fleet}}, spec: {{topology: {topology}}}}}"
    )
}

fn before(text: &str) -> String {
    fill(text, "web-1-33-v9", "1.33.7")
}

fn after(text: &str) -> String {
    fill(text, "web-1-34-v10", "1.34.12")
}

fn fill(text: &str, class: &str, version: &str) -> String {
    let text = text
        .replace("OLD", "web-1-33-v9")
        .replace("STAYS", "1.33.7");
    text.replace("CLASS", class).replace("PATCH", version)
}

fn move_of(name: &str) -> Move {
    let topology = |fill: fn(&str) -> String| Topology {
        class: fill("CLASS"),
        version: fill("vPATCH"),
    };
    Move {
        cluster: Key::new("fleet", name),
        from: topology(before),
        to: topology(after),
        has_unique_name: true,
    }
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (path, text) in files {
            folder.put(path, before(text));
        }
        folder
    }

    fn path(&self, path: &str) -> std::path::PathBuf {
        self.0.path().join(path)
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Each result in words, with paths from the folder.
    fn run_within(&self, moves: &[Move], limits: &Limits) -> Vec<String> {
        let results = write(self.0.path(), moves, limits).unwrap();
        let words = results.into_iter().map(|result| match result {
            Ok(Edit::Written(path)) => format!("wrote {}", path.display()),
            Ok(Edit::AlreadyThere(path)) => format!("kept {}", path.display()),
            Err(why) => why,
        });
        let prefix = format!("{}/", self.0.path().display());
        words.map(|it| it.replace(&prefix, "")).collect()
    }

    fn run(&self, moves: &[Move]) -> Vec<String> {
        self.run_within(moves, &Limits::default())
    }

    fn move_prod(&self) -> String {
        self.run(&[move_of("prod")]).remove(0)
    }
}
