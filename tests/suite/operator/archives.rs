//! Tarballs as different programs write them, and as none should.

use std::fs;
use std::process::Command;

use tar::{EntryType, Header};

use super::{CLASS, NONE, class_region, resources, workload};
use crate::support::management::shared_workload;
use crate::support::process::scratch;
use crate::support::program;
use crate::support::site::{ADDON, RELEASE, Site};
use crate::support::stack::{Files, Stack, prefixed, tarball, tarball_with, write_folder};
use crate::support::status::is_true;

/// A header with `path` written as it is, which the `tar` crate would tidy or refuse.
fn raw_header(kind: EntryType, path: &str, size: usize) -> Header {
    let mut header = Header::new_ustar();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(size as u64);
    if kind.is_symlink() || kind.is_hard_link() {
        header.set_link_name("values.yaml").expect("a short name");
    }
    header.set_cksum();
    header
}

/// `tar -C folder -czf out.tgz .`
fn as_gnu_tar(files: &Files) -> Vec<u8> {
    tarball_with(|archive| {
        archive.append(&raw_header(EntryType::Directory, "./", 0), &[][..])?;
        for (path, content) in files {
            let header = raw_header(EntryType::Regular, &format!("./{path}"), content.len());
            archive.append(&header, &content[..])?;
        }
        Ok(())
    })
}

/// With a PAX header and an `._` file of extended attributes for each file.
fn as_macos(files: &Files) -> Vec<u8> {
    let attributes = b"\0\x05\x16\x07Mac OS X {{ \xff";
    tarball_with(|archive| {
        for (path, content) in files {
            let start = path.rfind('/').map_or(0, |slash| slash + 1);
            let shadow = format!("{}._{}", &path[..start], &path[start..]);
            for (path, content) in [(&shadow, &attributes[..]), (path, content)] {
                archive
                    .append_pax_extensions([("SCHILY.xattr.com.apple.provenance", &b"1"[..])])?;
                archive.append(
                    &raw_header(EntryType::Regular, path, content.len()),
                    content,
                )?;
            }
        }
        Ok(())
    })
}

fn with_long_names(files: &Files) -> Vec<u8> {
    let deep = format!("templates/{}/", "long".repeat(40));
    let moved = (files.clone().into_iter())
        .map(|(path, content)| (path.replace("templates/", &deep), content));
    tarball(&moved.collect())
}

fn in_one_folder(files: &Files) -> Vec<u8> {
    tarball(&prefixed("wrapper/", files.clone()))
}

fn by_helm(files: &Files) -> Vec<u8> {
    let folder = scratch("package");
    write_folder(&folder.path().join("chart"), files);
    let output = Command::new(program("helm"))
        .args(["package", "chart", "--destination=out"])
        .current_dir(folder.path())
        .output()
        .expect("run helm");
    assert!(output.status.success(), "{output:?}");
    let mut packages = fs::read_dir(folder.path().join("out")).expect("a folder");
    fs::read(
        packages
            .next()
            .expect("a package")
            .expect("an entry")
            .path(),
    )
    .expect("a file")
}

#[test]
fn a_tarball_gives_the_same_result_whatever_packed_it() {
    type Packer = fn(&Files) -> Vec<u8>;
    let site = Site::start();
    let cases: [(_, _, Packer); 6] = [
        ("gnu", Stack::multi_stage(), as_gnu_tar),
        ("macos", Stack::multi_stage(), as_macos),
        ("long", Stack::multi_stage(), with_long_names),
        ("wrapped", Stack::multi_stage(), in_one_folder),
        ("bare", Stack::single_chart(), tarball),
        ("helm", Stack::single_chart(), by_helm),
    ];
    for (name, stack, pack) in cases {
        let addon_objects = if stack.name == "staged" { 4 } else { 3 };
        let stack = stack.named(name);
        site.publish(&stack)
            .upload(&stack.class_asset(), pack(&stack.folder("cluster-class")))
            .upload(&stack.addon_asset(), pack(&stack.folder("cluster-addon")));
        site.subscribe(&stack);
        assert_eq!(resources(&site.wait_ready(RELEASE, &stack.tag())).len(), 3);
        assert_eq!(class_region(&site, &stack), "north");

        let mut cluster = site.cluster(&stack);
        cluster.name = cluster.object_name(name);
        cluster.provision(shared_workload());
        let addon = site.wait_ready(ADDON, &cluster.addon());
        assert_eq!(resources(&addon).len(), addon_objects, "{name}");
        let settings = workload().get("ConfigMap", &cluster.object_name("network"));
        assert_eq!(settings["data"]["podRange"], "192.168.0.0/16", "{name}");
    }
}

#[test]
fn an_entry_that_points_outside_is_refused_by_name() {
    let site = Site::start();
    let outside = scratch("outside");
    let absolute = outside.path().join("x").to_string_lossy().into_owned();
    for (name, kind, path, cause) in [
        (
            "dots",
            EntryType::Regular,
            "chart/../../escape.yaml",
            "`..`",
        ),
        ("rooted", EntryType::Regular, &absolute, "absolute"),
        ("soft", EntryType::Symlink, "chart/soft.yaml", "link"),
        ("hard", EntryType::Link, "chart/hard.yaml", "link"),
    ] {
        let stack = Stack::multi_stage().named(name);
        let archive = tarball_with(|archive| {
            for (path, content) in prefixed("chart/", stack.folder("cluster-class")) {
                archive.append(
                    &raw_header(EntryType::Regular, &path, content.len()),
                    &*content,
                )?;
            }
            archive.append(&raw_header(kind, path, 0), &[][..])
        });
        site.publish(&stack).upload(&stack.class_asset(), archive);
        site.subscribe(&stack);
        let words = [&stack.class_asset(), path, cause];
        assert!(is_true(
            &site.wait_not_ready(RELEASE, &stack.tag(), &words),
            "Stalled"
        ));
    }
    assert_eq!(site.kube.names(CLASS), NONE);
    assert!(!fs::exists(absolute).unwrap());
}

#[test]
fn a_tarball_past_a_limit_is_refused_with_the_flag_that_raises_it() {
    let mut site = Site::start_with(|site| {
        site.operator
            .flag("--max-asset-size", "64KiB")
            .flag("--max-unpacked-size", "1MiB")
            .flag("--max-archive-files", "50");
    });
    let padded = |name, content| {
        Stack::multi_stage()
            .named(name)
            .with("cluster-class/pad", content)
    };
    let mut noise = vec![0; 100 << 10];
    aws_lc_rs::rand::fill(&mut noise).unwrap();
    let many = (0..50).fold(Stack::multi_stage().named("many"), |stack, number| {
        stack.with(&format!("cluster-class/files/{number}"), "")
    });
    let cases = [
        (padded("large", noise), "--max-asset-size", "1MiB"),
        (
            padded("bomb", vec![0; 2 << 20]),
            "--max-unpacked-size",
            "4MiB",
        ),
        (many, "--max-archive-files", "100"),
    ];
    for (stack, flag, _) in &cases {
        site.publish(stack);
        site.subscribe(stack);
        site.wait_not_ready(RELEASE, &stack.tag(), &[&stack.class_asset(), flag]);
    }
    assert_eq!(site.kube.names(CLASS), NONE);

    for (_, flag, raised) in &cases {
        site.operator.flag(flag, raised);
    }
    site.operator.restart();
    for (stack, ..) in &cases {
        site.wait_ready(RELEASE, &stack.tag());
    }
}
