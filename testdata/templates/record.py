#!/usr/bin/env python3
"""Asks real helm what the cases in *.cases files print.

A case is one line: a template, ` => `, and its output as a JSON string or the word `refused`.
In the template, ⏎ stands for a line break. `.Values` is values.json, and must not be changed.
Lines that start with # are comments. Pipe output that is not UTF-8 through b64enc.

    record.py FILE...           add the result to each line that has none
    record.py --check FILE...   fail if helm disagrees with a recorded result

helm is taken from $TOOLS_DIR, or else from PATH.
"""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ARROW = " => "
REFUSED = "refused"
VALUES = Path(__file__).with_name("values.json")
HELM = os.path.join(os.environ.get("TOOLS_DIR", ""), "helm")


def run_helm(templates: list[str]) -> list[str] | int:
    """Returns each template's output, or the index of the first one that helm refuses."""
    # `tpl` keeps one case's definitions from the next, and the line number tells which one failed.
    sources = (base64.b64encode(t.replace("⏎", "\n").encode()).decode() for t in templates)
    lines = (f'# case:{{{{ tpl (b64dec "{source}") . | b64enc }}}}\n' for source in sources)
    with tempfile.TemporaryDirectory() as folder:
        chart = Path(folder)
        (chart / "templates").mkdir()
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: cases, version: 1.0.0}")
        (chart / "values.yaml").write_bytes(VALUES.read_bytes())
        (chart / "templates/cases.yaml").write_text("".join(lines))
        environment = {**os.environ, "KUBECONFIG": os.devnull, "TZ": "UTC"}
        helm = subprocess.run([HELM, "template", "cases", folder], capture_output=True, env=environment)
    if helm.returncode == 0:
        return [base64.b64decode(out).decode() for out in re.findall(rb"^# case:(.*)$", helm.stdout, re.M)]
    if failed := re.search(rb"templates/cases\.yaml:(\d+)", helm.stderr):
        return int(failed[1]) - 1
    sys.exit(f"helm failed outside any case: {helm.stderr.decode(errors='replace')[:2000]}")


def results(templates: list[str]) -> list[str]:
    """Returns what follows the arrow for each template. Each refusal costs one run of helm."""
    refused: set[int] = set()
    start = 0
    while isinstance(outcome := run_helm(templates[start:]), int):
        refused.add(start + outcome)
        start += outcome + 1
    accepted = run_helm([t for index, t in enumerate(templates) if index not in refused])
    if isinstance(accepted, int):
        sys.exit("a case depends on an earlier one")
    outputs = (json.dumps(out, ensure_ascii=False).replace(ARROW, " =\\u003e ") for out in accepted)
    return [REFUSED if index in refused else next(outputs) for index in range(len(templates))]


def process(path: Path, check: bool) -> bool:
    """Records or checks one file, and returns whether helm agrees with it."""
    lines = path.read_text(encoding="utf-8").split("\n")
    cases = [n for n, line in enumerate(lines) if line and line[0] != "#" and (check or ARROW not in line)]
    templates = [lines[n].rsplit(ARROW, 1)[0] for n in cases]
    agrees = True
    for n, template, result in zip(cases, templates, results(templates)):
        if check and lines[n] != template + ARROW + result:
            print(f"{path}:{n + 1}: {lines[n]}\n    but helm gives {result}")
            agrees = False
        lines[n] = template + ARROW + result
    if not check:
        path.write_text("\n".join(lines), encoding="utf-8")
    return agrees


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[1:] if argument != "--check"]
    if not paths:
        sys.exit(__doc__)
    sys.exit(0 if all([process(path, "--check" in sys.argv) for path in paths]) else 1)
