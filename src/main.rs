//! The `clusterstack` command.

/// The C library's allocator keeps the memory that each thread has used, so large renders exceed
/// the pod's limit even if they run one at a time. `.cargo/config.toml` has the settings.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    // Only the operator idles with memory to return. The thread would slow the other commands.
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_some_and(|word| word == "run") {
        tikv_jemalloc_ctl::background_thread::write(true).expect("jemalloc starts its thread");
    }
    clusterstack::main()
}
