"""The walk through docs/example, offline: both of its prompts were really rolled."""

import shutil

from kit import CHECKOUT, Project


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
