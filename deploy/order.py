"""Prints order.ld, the linker script that keeps the code of a render together: order.py BINARY CHART...

It needs valgrind, a release binary that was built with CARGO_PROFILE_RELEASE_STRIP=none, and
a dozen charts. A stale script only costs speed, so run this when `make bench` shows a loss.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

# Small, and mostly used by every render. `_R` is the precompiled standard library.
WHOLE = [
    ["main", "startup*", "_R*"],
    ["*clap_builder*", "*clap_lex*"],
    [f"*clusterstack*{module}*" for module in ["archive", "chart", "template", "yaml"]],
    ["*crc32fast*", "*flate2*", "*miniz_oxide*", "_ZN3tar*", "*$LT$tar..*"],
    ["*foldhash*", "*libyaml_rs*", "*memchr*", "*smallvec*", "*stacker*"],
]
# Large, and close together as they are.
APART = re.compile("fluent_uri|jsonschema|referencing|regex_")


def functions(binary: str, chart: str) -> set[str]:
    """A pattern for each Rust function that a render runs. Its hash changes, so that is left open."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        valgrind = ["valgrind", "--quiet", "--tool=callgrind", "--demangle=no"]
        valgrind += ["--compress-strings=no", f"--callgrind-out-file={profile}"]
        render = [binary, "template", "demo", chart]
        subprocess.run(valgrind + render, check=True, stdout=subprocess.DEVNULL)
        names = re.findall(r"^fn=(_ZN.*17h)[0-9a-f]{16}E", profile.read_text(), re.MULTILINE)
    return {f"{name}*" for name in names}


def script(binary: str, charts: list[str]) -> str:
    uses = Counter(name for chart in charts for name in functions(binary, chart))
    if not uses:
        sys.exit(f"{binary} has no symbols")
    common = [
        name
        for name, count in sorted(uses.items())
        if 3 * count >= len(charts)
        and not APART.search(name)
        and not any(fnmatchcase(name, pattern) for group in WHOLE for pattern in group)
    ]
    return "\n".join(
        [
            "/* Written by order.py. Each 64 KiB of code that a render touches costs a page fault. */",
            "SECTIONS {",
            "  .text.render : {",
            "    *libtikv_jemalloc_sys*:*(.text .text.*)",
            *(f"    *({' '.join(f'.text.{it}' for it in group)})" for group in WHOLE),
            "    *(",
            *(f"      .text*.{name}" for name in common),
            "    )",
            "  }",
            "} INSERT BEFORE .text;",
        ]
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print(script(sys.argv[1], sys.argv[2:]))
