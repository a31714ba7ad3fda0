"""`rategate report`: write the verification record, or see that it is current."""

from argparse import Namespace
from pathlib import Path

from rategate import files, report, seal
from rategate.cli import console
from rategate.tree import Tree


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    failed = False
    for name in [tree.pick_one(args.domain)] if args.output else tree.pick(args.domain):
        default = tree.root / "docs" / "validation" / f"{name}.html"
        path, shown = (
            (args.output, str(args.output)) if args.output else (Path(tree.confine(default)), tree.name(default))
        )
        if args.check:
            now = report.load(tree.root, name, args.floor, args.base)
            fresh = seal.read(files.read(path, seal.PAGE_BYTES, shown)) == seal.of(now) if path.exists() else False
            state = "is up to date" if fresh else "is out of date" if path.exists() else "is missing"
            advice = ("" if now.passed else ", and says RED") if fresh else "; run `rategate report`"
            console.say([f"{shown} {state}{advice}"])
            failed |= not fresh
        else:
            page = report.render(tree.root, name, args.floor, args.base)
            files.write(path, page, shown)
            green = (found := seal.read(page)) is not None and found.green
            console.say([f"wrote {shown}: {'green' if green else 'RED; `rategate check` says why'}"])
            failed |= not green
    return int(failed)
