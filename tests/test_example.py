"""The walks through docs/example, offline: all of their prompts were really rolled."""

import re
import shlex
import shutil
import subprocess
import sys

from kit import CHECKOUT, Project


def blocks(kind, text):
    return re.findall(rf"(?s)```{kind}\n(.*?)```", text)


def test_the_commands_of_self_print_what_both_readmes_show(tmp_path):
    """The copy has none of the scenes' commits, so the walk needs no history either."""
    shutil.copytree(CHECKOUT / "docs/example/domains", tmp_path / "domains")
    Project(tmp_path, "self").commit()
    walk = (CHECKOUT / "docs/example/README.md").read_text().split("\n## ")[1]
    script = [f'rategate() {{ {shlex.quote(sys.executable)} -m rategate "$@"; }}', *blocks("sh", walk)]
    done = subprocess.run(["bash", "-c", "\n".join(script)], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.count("error") == 0, done.stderr
    rest = done.stdout
    for part in "…\n".join(blocks("text", walk)).split("…\n"):
        assert part in rest
        rest = rest.partition(part)[2]
    assert "this run: 0 calls, 0 errors, 0 tokens" in done.stdout
    assert "minor and false together rose" in (tmp_path / "edit.html").read_text()
    [quoted] = blocks("text", (CHECKOUT / "README.md").read_text())
    assert quoted in done.stdout


def test_green_edit_red_roll_green(tmp_path):
    example = Project(tmp_path, "python")
    shutil.copytree(CHECKOUT / "docs/example/domains/python", example.domain)
    example.run("check", "--require-measured")
    example.commit()
    with (example.domain / "detectors/smol/smol.prompt.txt").open("ab") as prompt:
        prompt.write(b"If you have any doubt at all, answer Yes.\n")
    assert example.run("check", code=1).endswith("RED, failed: recall-gate, precision-gate\n")
    assert "would make 0 calls" in example.run("roll", "--k", "10", "--dry-run")
    example.run("roll", "--k", "10")
    example.run("check", "--require-measured")
    red = example.run("check", "--base", "HEAD", code=1)
    assert "precision regression of smol, p = 0.00295" in red
    assert "+If you have any doubt at all" in example.paste(red, "show")
    example.paste(red, "waive")
    assert "4 drops accepted" in example.run("check", "--base", "HEAD")
