"""`rategate waive`: accept a drop or a low rate."""

from argparse import ArgumentParser, ArgumentTypeError
from datetime import date

from rategate.cli import console, options, values
from rategate.domain.records import Waiver
from rategate.edit.waive import waive, waive_detector
from rategate.errors import UsageError
from rategate.render.terminal.waive import waived_lines
from rategate.storage.tree import Tree
from rategate.terms import Axis


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("cells", nargs="*", metavar="CELL", help="the cells whose records get the waiver")
    options.axis(parser, "the records' axis")
    parser.add_argument("--detector", metavar="ID", help="needed if several have such a record")
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--regression", action="store_true", help="accept this drop against the base, and no later one")
    kind.add_argument("--below-floor", action="store_true", help="accept a low rate under --strict-floor")
    kind.add_argument("--noise", dest="key", action="store_const", const="noise", help="accept this rise in noise")
    kind.add_argument("--margin", dest="key", action="store_const", const="margin", help="accept a margin not held")
    values.reason(parser)
    parser.add_argument("--expires", metavar="DATE", type=_day, help="its last day, as 2027-03-31")


def run(
    *,
    root: str | None,
    domain: str | None,
    cells: list[str],
    axis: str | None,
    key: str | None,
    detector: str | None,
    regression: bool,
    below_floor: bool,
    reason: str,
    expires: date | None,
) -> int:
    tree = Tree.find(root)
    if key:
        if cells or axis or expires:
            raise UsageError(f"--{key} is about a whole detector and one change, so give no cell, --axis or --expires")
        path = waive_detector(tree, tree.pick(domain), detector, key, reason, console.complain)
        console.say([f"accepted for this change, and no later one: {reason}", f"wrote {path}"])
        return 0
    if not cells or axis is None:
        raise UsageError("name the cells, and give --axis")
    waiver = Waiver(reason, below_floor, regression, expires)
    console.say(waived_lines(waive(tree, tree.pick(domain), cells, Axis(axis), detector, waiver, console.complain)))
    return 0


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("must be year-month-day, such as 2027-03-31") from None
