//! Links the binary so that it starts quickly: a small render is mostly page faults.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=deploy/order.ld");
    let var = |name| env::var(name).unwrap_or_default();
    // macOS refuses these flags, and in a static build `-no-pie` would replace `-static-pie`.
    if !var("TARGET").ends_with("-linux-gnu")
        || var("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
    {
        return;
    }
    // At a fixed address, as Helm and kubectl are, the loader need not patch 40,000 pointers.
    println!("cargo::rustc-link-arg-bins=-no-pie");

    // Another linker, if the user names one, may not read the script.
    let is_usual_linker =
        var("RUSTC_LINKER").is_empty() && !var("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if is_usual_linker
        && var("PROFILE") == "release"
        && var("TARGET") == "x86_64-unknown-linux-gnu"
        && let Some(folder) = bundled_lld(&var("RUSTC"))
    {
        // It is rustup's default here. It must be certain, since GNU ld takes minutes over the script.
        println!("cargo::rustc-link-arg-bins=-B{}", folder.display());
        println!("cargo::rustc-link-arg-bins=-fuse-ld=lld");
        // Cargo caches this line, and keeps only paths under `OUT_DIR` valid when the checkout moves.
        let script = Path::new(&var("OUT_DIR")).join("order.ld");
        std::fs::copy("deploy/order.ld", &script).expect("copy the linker script");
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
}

/// The folder of the toolchain's own LLD. A distribution's Rust may have none.
fn bundled_lld(rustc: &str) -> Option<PathBuf> {
    let answer = Command::new(rustc).arg("--print=target-libdir").output();
    let libraries = String::from_utf8(answer.ok()?.stdout).ok()?;
    let folder = Path::new(libraries.trim()).with_file_name("bin/gcc-ld");
    folder.join("ld.lld").exists().then_some(folder)
}
