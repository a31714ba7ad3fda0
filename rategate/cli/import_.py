"""`rategate import`: take in rolls made elsewhere, then rebuild."""

from argparse import Namespace
from contextlib import nullcontext

from rategate.cli import console
from rategate.domain.loading import load_domain
from rategate.edit.scaffold import DEFAULT_DOMAIN
from rategate.gate import tally
from rategate.importers.batch import Batch, Options
from rategate.importers.reader import read_log
from rategate.rebuild import open_for_writing, rebuild
from rategate.render.summary import batch_lines, rebuilt_lines, tally_lines
from rategate.storage import files
from rategate.storage.tree import Tree
from rategate.terms import MIN_K, pinned_note, plural


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    creating = args.create and (args.domain or not tree.domain_names())
    name = args.domain or DEFAULT_DOMAIN if creating else tree.pick_one(args.domain)
    options = Options(args.detector, args.run, args.prompt_sha256, args.assume_current, args.create)
    with nullcontext() if args.dry_run else files.lock(tree.domain(name)):
        domain, evidence = open_for_writing(tree, name, may_be_empty=args.create)
        batch = Batch(domain, evidence, options)
        for path in args.files:
            batch.add(path, read_log(path, args.pick))
        batch.check_limit()
        if args.dry_run:
            console.say(batch_lines(batch, "would import"))
            return 0
        batch.write()
        if batch.new_cells or batch.new_detectors:
            domain = load_domain(tree, domain.folder)
        rebuilt = rebuild(domain, evidence, batch.fresh_pairs)
    imported = tally.count(domain, evidence, "imported")
    console.say([*batch_lines(batch, "imported"), *tally_lines(list(batch.pairs), imported)])
    if short := sum(not imported[pair].makes_record for pair in batch.pairs):
        console.say([f"{plural(short, 'pair')} with under {MIN_K} usable rolls: evidence kept, no record"])
    if outranked := sum(rebuilt.tallies[pair].provenance == "rolled" for pair in batch.pairs):
        console.say([f"{plural(outranked, 'pair')} also rolled here: those rolls come first, and are not pooled"])
    if pinned := sorted({pair.detector for pair in batch.pairs if domain.detectors[pair.detector].pinned}):
        console.say([pinned_note(pinned)])
    console.say(rebuilt_lines(rebuilt))
    return 0
