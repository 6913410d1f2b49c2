//! The images in the node's registry.

use crate::support::api_server::ApiServer;
use crate::support::installation::shell;
use crate::support::operator::binary;
use crate::support::registry::Registry;
use crate::support::{package_dir, program};

/// Busybox. Without a `command`, it answers `ok` over HTTP on the port 8080, and ends at SIGTERM.
pub const BUSYBOX: &str = "localhost:5000/busybox:1";
/// The same under another tag, for a good upgrade.
pub const BUSYBOX_2: &str = "localhost:5000/busybox:2";
/// The registry does not have this one, so its pods never start.
pub const MISSING_IMAGE: &str = "localhost:5000/busybox:missing";

/// The chart adds the tag.
pub const OPERATOR: &str = "localhost:5000/clusterstack";
/// `containerd.toml` names it too.
const PAUSE: &str = "localhost:5000/pause:1";

/// Starts the registry, and builds the images into it. The operator's is built as for a release.
pub fn publish(server: &ApiServer) -> Registry {
    let registry = Registry::open_at("127.0.0.1:5000".to_owned());
    let script = format!(
        r#"mkdir -p root/bin root/www; mkdir -m 1777 root/tmp; echo ok >root/www/index.html
        cp '{busybox}' root/bin
        for applet in $(root/bin/busybox --list | grep -vx busybox); do ln -s busybox "root/bin/$applet"; done
        tar -cf layer.tar -C root .
        crane append --oci-empty-base --new_layer layer.tar --new_tag {BUSYBOX}
        crane mutate {BUSYBOX} --set-platform "linux/$(dpkg --print-architecture)" --env PATH=/bin \
          --cmd 'sh,-c,trap exit TERM; httpd -f -p 8080 -h /www & wait'
        crane copy {BUSYBOX} {BUSYBOX_2}
        crane mutate {BUSYBOX} --entrypoint sleep,inf --tag {PAUSE}
        PATH='{path}' make -C '{package}' image push-image IMAGE={OPERATOR} DIST="$PWD/dist" \
          CLUSTERSTACK_BIN='{binary}' TOOLS_DIR='{tools}'"#,
        busybox = program("node-tools/busybox").display(),
        path = std::env::var("PATH").expect("a PATH"),
        package = package_dir().display(),
        binary = binary().display(),
        tools = program("crane").with_file_name("").display(),
    );
    shell(server, &script);
    registry
}
