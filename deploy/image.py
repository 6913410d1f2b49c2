"""Writes the operator's image as an OCI layout: image.py BINARY ARCH VERSION FOLDER.

The image is the binary, with the libraries and the CA bundle of the machine that has built it.
The same inputs give the same digest.
"""

import gzip
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath

USER = 65532
PROGRAM = "/usr/local/bin/clusterstack"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
MEDIA = "application/vnd.oci.image"


def libraries(binary: Path) -> list[str]:
    """The loader, and all that it would load."""
    listing = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    if "not found" in listing:
        sys.exit(f"{binary} lacks a library:\n{listing}")
    return re.findall(r"(/\S+) \(0x", listing)


def layer(files: dict[str, bytes], programs: set[str]) -> bytes:
    """A tar file in which root owns everything, and everyone may read it."""
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path in sorted(folders - {"/"} | files.keys()):
            entry, content = tarfile.TarInfo(path.lstrip("/")), files.get(path, b"")
            entry.type = tarfile.DIRTYPE if path in folders else tarfile.REGTYPE
            entry.mode = 0o755 if path in folders | programs else 0o644
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def store(layout: Path, media_type: str, content: bytes) -> dict[str, object]:
    """Writes a blob, and returns its descriptor."""
    path = layout / "blobs" / digest(content).replace(":", "/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return {"mediaType": f"{MEDIA}.{media_type}", "digest": digest(content), "size": len(content)}


def build(binary: Path, arch: str, version: str, layout: Path) -> None:
    linked = libraries(binary)
    system = {path: Path(path).read_bytes() for path in [*linked, CA_BUNDLE]}
    system["/etc/passwd"] = f"clusterstack:x:{USER}:{USER}::/:/nonexistent\n".encode()
    system["/etc/nsswitch.conf"] = b"hosts: files dns\n"
    license_text = (Path(__file__).parent.parent / "LICENSE").read_bytes()
    own = {PROGRAM: binary.read_bytes(), "/usr/share/doc/clusterstack/LICENSE": license_text}
    layers = [layer(system, set(linked)), layer(own, {PROGRAM})]
    packed = [gzip.compress(it, compresslevel=6, mtime=0) for it in layers]

    platform = {"architecture": arch, "os": "linux"}
    config = {
        **platform,
        "config": {
            # It writes only below --cache-dir, so the root can be read-only.
            "User": f"{USER}:{USER}",
            "Entrypoint": [PROGRAM],
            "Cmd": ["run"],
            "Env": ["PATH=/usr/local/bin"],
            "Labels": {"org.opencontainers.image.version": version},
        },
        "rootfs": {"type": "layers", "diff_ids": [digest(it) for it in layers]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{MEDIA}.manifest.v1+json",
        "config": store(layout, "config.v1+json", json.dumps(config).encode()),
        "layers": [store(layout, "layer.v1.tar+gzip", it) for it in packed],
    }
    entry = store(layout, "manifest.v1+json", json.dumps(manifest).encode())
    entry |= {"platform": platform, "annotations": {"org.opencontainers.image.ref.name": version}}
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
    pulled, unpacked = (sum(map(len, it)) / 2**20 for it in (packed, layers))
    print(f"{layout}: {pulled:.1f} MiB to pull, {unpacked:.1f} MiB unpacked")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    build(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(sys.argv[4]))
