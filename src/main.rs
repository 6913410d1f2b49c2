//! The `clusterstack` command.

fn main() -> std::process::ExitCode {
    clusterstack::main()
}
