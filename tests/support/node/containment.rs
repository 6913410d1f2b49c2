//! The check that a node cannot change the machine.

use std::fs;

/// What a kubelet, kube-proxy or runc would change if it could.
const MACHINE_WIDE: [&str; 3] = ["/sys/fs/cgroup", "/proc/sys/kernel", "/proc/sys/vm"];

/// Fails unless this process runs inside `tests/node/contain`.
pub fn assert_contained() {
    let mounts = fs::read_to_string("/proc/self/mountinfo").expect("Linux's /proc");
    let writable = writable_paths(&mounts);
    assert!(
        writable.is_empty(),
        "a node would change {writable:?}: run this test with `make test-node`"
    );
}

/// The machine-wide folders that this mount table leaves writable, and the writable mounts in them.
pub fn writable_paths(mountinfo: &str) -> Vec<&str> {
    let mounts: Vec<_> = mountinfo.lines().filter_map(parse_mount).collect();
    let mut writable = Vec::new();
    for folder in MACHINE_WIDE {
        // Of several mounts at one path, the last one is on top.
        let above = mounts.iter().filter(|(path, _)| is_within(folder, path));
        let holder = above.max_by_key(|(path, _)| path.len());
        if holder.is_none_or(|(_, is_writable)| *is_writable) {
            writable.push(folder);
        }
        for &(path, is_writable) in &mounts {
            if is_writable && path != folder && is_within(path, folder) {
                writable.push(path);
            }
        }
    }
    writable
}

/// A mount's path, and whether it is writable.
fn parse_mount(line: &str) -> Option<(&str, bool)> {
    let mut fields = line.split(' ').skip(4);
    Some((fields.next()?, fields.next()?.starts_with("rw")))
}

fn is_within(path: &str, folder: &str) -> bool {
    std::path::Path::new(path).starts_with(folder)
}
