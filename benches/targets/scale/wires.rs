//! A wire in a process of its own. It takes two file descriptors for each cluster, and one process has too few.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::api_server::ApiServer;
use crate::support::process::{Process, scratch};
use crate::support::wait::eventually;
use crate::support::wire::Wire;

/// Holds a server's address and a distance in milliseconds, and makes this program a wire.
const VARIABLE: &str = "BENCH_WIRE";

pub struct WireProcess {
    pub address: SocketAddr,
    pub process: Process,
    _folder: TempDir,
}

impl WireProcess {
    pub fn to(server: &ApiServer, distance: Duration) -> Self {
        let folder = scratch("wire");
        let log = folder.path().join("address");
        let mut command = Command::new(std::env::current_exe().expect("this program"));
        command.env(
            VARIABLE,
            format!("{} {}", server.address(), distance.as_millis()),
        );
        let process = Process::start(&mut command, &log);
        let address = eventually("the wire's address", || {
            let printed = fs::read_to_string(&log).unwrap_or_default();
            let line = printed.strip_suffix('\n').and_then(|it| it.parse().ok());
            line.ok_or(printed)
        });
        Self {
            address,
            process,
            _folder: folder,
        }
    }
}

/// Does not return if this process was started as a wire.
pub fn serve_if_asked() {
    let Ok(order) = std::env::var(VARIABLE) else {
        return;
    };
    let (server, distance) = order.split_once(' ').expect("an address and a distance");
    let distance = Duration::from_millis(distance.parse().expect("milliseconds"));
    let wire = Wire::to_address(server.parse().expect("an address"), distance);
    println!("{}", wire.address);
    loop {
        std::thread::park();
    }
}
