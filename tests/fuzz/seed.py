#!/usr/bin/env python3
"""Usage: seed.py TARGET FOLDER

Writes a target's first inputs, made from testdata/, to FOLDER/corpus, and its dictionary to
FOLDER/dictionary.
"""

import gzip
import hashlib
import io
import re
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "testdata"

WORDS = {
    "archive": r"../ ./ ._ \ C:\ ustar path= size= linkpath= GNU.sparse. 77777777777 00000010001",
    "constraint": "|| >= <= => =< != ~> ^ .x .* -0 -rc.1 +build 0.0.0 18446744073709551615",
    "template": """{{ }} {{- -}} {{/* */}} {{end}} {{else}} if range with define template block
        break continue nil true $x := $. .Values (list) (dict) %v %#v %[2]*d %.*f %q -1 0x 1e308
        9223372036854775807 -9223372036854775808 2147483648 1000000000 1i '\\n' \\xff \\u00e9 é""",
    "yaml": """--- ... %YAML %TAG &a *a <<: !!binary !!float !!int !!str !!timestamp !!merge |+ >-
        |2 \\' \\/ \\x \\u \\U \\N .inf .nan 0x 0o 0b 1e3 1_0 1:30 2001-01-01 null yes ~ é
        9223372036854775808 \ufeff \ufffe 😀""",
}
BREAKS = ["\x85", "\u2028", "\u2029", "\r\n"]


def cases(pattern: str) -> Iterator[str]:
    for file in DATA.glob(f"templates/{pattern}.cases"):
        for line in file.read_text().split("\n"):
            if line and not line.startswith("#"):
                yield line.rpartition(" => ")[0].replace("⏎", "\n")


def literals(case: str) -> list[str]:
    return [raw or quoted for raw, quoted in re.findall(r'`([^`]*)`|"([^"]*)"', case)]


def archives() -> Iterator[bytes]:
    for layout in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        for folder in ("chart", "./é", "long/" * 25):
            for kind in (tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.GNUTYPE_SPARSE):
                buffer = io.BytesIO()
                with tarfile.open(fileobj=buffer, mode="w", format=layout) as tar:
                    content = min(DATA.glob("stacks/**/Chart.yaml")).read_bytes()
                    entry = tarfile.TarInfo(f"{folder}/Chart.yaml")
                    entry.size = len(content)
                    tar.addfile(entry, io.BytesIO(content))
                    entry = tarfile.TarInfo(f"{folder}/empty")
                    entry.type = kind
                    tar.addfile(entry)
                    end = buffer.tell()
                bare = buffer.getvalue()[: end + 512]
                yield from (bare, gzip.compress(bare, mtime=0))


def texts(target: str) -> Iterator[str]:
    if target == "constraint":
        yield from ("\n".join(literals(case)) for case in cases("versions"))
        return
    if target == "template":
        yield from cases("*")
    else:
        yield from (text.replace("\\n", "\n") for case in cases("yaml") for text in literals(case))
        for file in DATA.glob("charts/*.cases"):
            yield from re.findall(r"^-- \S+ (.+)", file.read_text(), re.MULTILINE)
    yield from (file.read_text() for file in DATA.glob("stacks/**/*.yaml"))


def words(target: str) -> list[str]:
    found = WORDS[target].split()
    if target == "template":
        found += sorted({name for case in cases("*") for name in re.findall(r"[({|] ?([a-z]\w+ )", case)})
    return found + BREAKS if target == "yaml" else found


def main(target: str, folder: str) -> None:
    corpus = Path(folder, "corpus")
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in archives() if target == "archive" else map(str.encode, texts(target)):
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words(target))
    Path(folder, "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    main(*sys.argv[1:])
