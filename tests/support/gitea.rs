//! A real Gitea on loopback, with the private repository `acme/stacks`.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::process::{Process, free_port, scratch};
use super::program;
use super::wait::{block_on, eventually};

pub struct Gitea {
    pub api_url: String,
    /// It may push.
    pub token: String,
    _process: Process,
    _folder: TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let (folder, port) = (scratch("gitea"), free_port());
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n\
             [api]\nMAX_RESPONSE_ITEMS = 2\n"
        );
        fs::write(folder.path().join("app.ini"), settings).expect("write Gitea's settings");
        let gitea = |words: &str| {
            let binary = program("gitea");
            // It runs `git`, which is installed beside it, and shell scripts.
            let path = format!(
                "{}:/usr/bin:/bin",
                binary.parent().expect("a folder").display()
            );
            let mut command = Command::new(binary);
            command
                .env_clear()
                .env("PATH", path)
                .env("HOME", folder.path())
                .env("USER", "tester")
                .current_dir(&folder);
            command
                .arg("--work-path")
                .arg(folder.path())
                .arg("--config")
                .arg(folder.path().join("app.ini"))
                .args(words.split(' '));
            command
        };
        let run = |words| {
            let output = gitea(words).output().expect("run gitea");
            assert!(output.status.success(), "{output:?}");
            String::from_utf8_lossy(&output.stdout)
                .split_whitespace()
                .last()
                .unwrap_or_default()
                .to_owned()
        };
        run("migrate");
        run(
            "admin user create --username acme --email acme@example.org --random-password --must-change-password=false",
        );
        let token = run("admin user generate-access-token --username acme --scopes all --raw");
        let mut process = Process::start(&mut gitea("web"), &folder.path().join("gitea.log"));

        let api_url = format!("http://127.0.0.1:{port}/api/v1");
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .expect("a client");
        eventually("Gitea to make a repository", || {
            process.assert_running();
            let request = client
                .post(format!("{api_url}/user/repos"))
                .bearer_auth(&token);
            let request =
                request.json(&json!({"name": "stacks", "private": true, "auto_init": true}));
            block_on(async { request.send().await?.error_for_status() })
                .map_err(|error| error.to_string())
        });
        Self {
            api_url,
            token,
            _process: process,
            _folder: folder,
        }
    }
}
