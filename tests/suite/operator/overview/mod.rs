//! Finding one's way in a fleet: `status`, `inventory`, and the signals for clusters in trouble.

mod inventory;
mod trouble;

use serde_json::Value;

use crate::support::site::Site;

/// Runs a command on the site's namespace. Gives its exit status and its standard output.
pub fn run(site: &Site, words: &str) -> (i32, String) {
    let words = format!("{words} -n {}", site.name());
    let output = (site.operator).command(&words.split(' ').collect::<Vec<_>>());
    let printed = String::from_utf8(output.stdout).unwrap();
    (output.status.code().unwrap(), printed)
}

#[track_caller]
fn json_of(site: &Site, words: &str) -> Value {
    run(site, &format!("{words} -o json")).1.parse().unwrap()
}
