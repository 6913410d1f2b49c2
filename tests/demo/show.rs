//! What the demo prints.

use std::path::Path;
use std::process::Command;

use crate::support::program;

pub fn step(title: &str) {
    println!("\n==> {title}");
}

/// Prints a command and its output.
pub fn kubectl(kubeconfig: &Path, arguments: &str) {
    let output = Command::new(program("kubectl"))
        .args(arguments.split(' '))
        .env_clear()
        .env("KUBECONFIG", kubeconfig)
        // Keeps its cache out of the user's home.
        .env("HOME", kubeconfig.parent().expect("a folder"))
        .output()
        .expect("run kubectl");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    transcript(
        &format!("kubectl {arguments}"),
        &String::from_utf8_lossy(&output.stdout),
    );
}

pub fn transcript(command: &str, output: &str) {
    println!("\n  $ {command}");
    for line in output.lines() {
        println!("  {}", line.trim_end());
    }
}
