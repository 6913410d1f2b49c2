//! The `clusterstack` command.

fn main() {}
