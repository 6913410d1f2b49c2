//! The `clusterstack` command.

/// The C library's allocator keeps what each thread has once used, so large renders add up past
/// the pod's limit even in turns. `.cargo/config.toml` has the settings.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    clusterstack::main()
}
