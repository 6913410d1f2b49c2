//! Links, modes, and files that cannot be read.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;

use super::super::file::SeenFile;
use super::{BLOCK, Folder, Limits, after, before, move_of, write};

#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode() {
    let folder = Folder::with(&[("a.yaml", BLOCK)]);
    let path = folder.path("a.yaml");
    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    let reader = File::open(&path).unwrap();
    assert_eq!(folder.move_prod(), "wrote a.yaml");
    assert_eq!(std::io::read_to_string(reader).unwrap(), before(BLOCK));
    let written = fs::metadata(&path).unwrap();
    assert_eq!(written.mode() & 0o7777, 0o444);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);

    assert_eq!(folder.move_prod(), "kept a.yaml");
    assert_eq!(fs::metadata(&path).unwrap().ino(), written.ino());
}

#[test]
fn links_inside_the_folder_count_a_file_once_and_stay_links() {
    let folder = Folder::with(&[("real/prod", BLOCK), (".git/a.yaml", BLOCK)]);
    for (link, target) in [
        ("a.yaml", "real/prod"),
        ("b.yaml", "a.yaml"),
        ("git.yaml", ".git/a.yaml"),
        ("again", "real"),
        ("real/up", ".."),
        ("circle.yaml", "circle.yaml"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(folder.move_prod(), "wrote real/prod");
    assert!(folder.path("a.yaml").is_symlink());
    assert_eq!(folder.text("b.yaml"), after(BLOCK));
}

#[test]
fn what_is_not_searched_is_named_and_holds_up_nothing() {
    let outside = Folder::with(&[("a.yaml", BLOCK)]);
    let folder = Folder::with(&[("dev.yaml", &BLOCK.replace("prod", "dev"))]);
    symlink(outside.path(""), folder.path("out")).unwrap();
    symlink(outside.path("a.yaml"), folder.path("out.yaml")).unwrap();
    let made = Command::new("mkfifo")
        .arg(folder.path("pipe.yaml"))
        .status();
    assert!(made.unwrap().success());
    symlink("pipe.yaml", folder.path("to-pipe.yaml")).unwrap();
    let huge = File::create(folder.path("huge.json")).unwrap();
    huge.set_len(1 << 32).unwrap();
    assert_eq!(
        folder.run(&["prod", "dev"].map(move_of)),
        [
            "no manifest found; not searched: out (it is a link out of the folder), \
             out.yaml (it is a link out of the folder), pipe.yaml (it is not a regular file), \
             huge.json (larger than the limit of 64 MiB for one asset (--max-asset-size))",
            "wrote dev.yaml"
        ]
    );
    assert_eq!(outside.text("a.yaml"), before(BLOCK));
}

#[test]
fn a_file_that_cannot_be_parsed_is_named_with_the_cause() {
    let limits = Limits {
        yaml_nodes: 1000,
        ..Limits::default()
    };
    let aliases = format!("a: &a [{}]\nb: [{}]", "1,".repeat(99), "*a,".repeat(99));
    for (tail, cause) in [
        (b"# caf\xE9".to_vec(), "not valid UTF-8"),
        (
            format!("a: {}", "[".repeat(9999)).into(),
            "--max-yaml-depth",
        ),
        (
            format!("a: [{}]", "1,".repeat(999)).into(),
            "1000 YAML nodes",
        ),
        (aliases.into(), "aliases expand"),
    ] {
        let folder = Folder::with(&[]);
        folder.put("a.yaml", [before(BLOCK).into(), tail].concat());
        let refusal = folder.run_within(&[move_of("prod")], &limits).remove(0);
        assert!(
            refusal.contains("a.yaml (") && refusal.contains(cause),
            "{refusal}"
        );
    }
}

#[test]
fn a_file_that_changes_after_the_search_is_refused() {
    let folder = Folder::with(&[("a.yaml", "new")]);
    let seen = |bytes| SeenFile::new(folder.path("a.yaml"), bytes).read_again(&Limits::default());
    assert_eq!(seen(b"new").unwrap(), b"new");
    assert!(seen(b"old").unwrap_err().contains("has changed"));
}

#[test]
fn a_folder_that_cannot_be_listed_fails_as_a_whole() {
    let folder = Folder::with(&[("a.yaml", BLOCK)]);
    for path in ["missing", "a.yaml"].map(|it| folder.path(it)) {
        let failure = write(&path, &[move_of("prod")], &Limits::default()).unwrap_err();
        assert!(failure.to_string().starts_with(path.to_str().unwrap()));
    }
}
