"""`rategate report`: write the verification record, or see that it is current."""

from argparse import Namespace
from pathlib import Path

from rategate import report, seal
from rategate.cli import console
from rategate.storage import files
from rategate.storage.tree import Tree


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    names = [tree.pick_one(args.domain)] if args.output else tree.pick(args.domain)
    passed = []
    for name in names:
        default = tree.root / "docs" / "validation" / f"{name}.html"
        path = args.output or Path(tree.confine(default))
        step = _verify if args.check else _write
        passed.append(step(tree, name, path, str(args.output or tree.name(default)), args))
    return int(not all(passed))


def _write(tree: Tree, domain: str, path: Path, shown: str, args: Namespace) -> bool:
    page = report.render(tree.root, domain, args.floor, args.base)
    files.write(path, page, shown)
    green = (found := seal.read(page)) is not None and found.green
    console.say([f"wrote {shown}: {'green' if green else 'RED; its first lines say why'}"])
    return green


def _verify(tree: Tree, domain: str, path: Path, shown: str, args: Namespace) -> bool:
    if not path.exists():
        console.say([f"{shown} is missing; run `rategate report`"])
        return False
    now = seal.of(report.load(tree.root, domain, args.floor, args.base))
    if seal.read(files.read(path, seal.PAGE_BYTES, shown)) != now:
        console.say([f"{shown} is out of date; run `rategate report`"])
        return False
    console.say([f"{shown} is up to date" + ("" if now.green else ", and says RED")])
    return True
