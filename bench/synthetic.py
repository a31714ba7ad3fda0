"""Made-up domains of any size."""

import random
from pathlib import Path

from rategate.gate.evidence import Roll, encode
from rategate.gate.loading import load_domain
from rategate.gate.model import CONTROLS, Domain, Judgement, short_hash
from rategate.gate.outcome import sentence_of
from rategate.gate.parsing import dump
from rategate.gate.rules import Finding
from rategate.gate.terms import Axis
from rategate.gate.tree import Tree
from rategate.history.writing import create, store_file

CODE = "export function handler(request: Request) {\n" + "  const value = lookup(request.query.id);\n" * 20


FINDING = "handler passes a request value to run without escaping it"
WHY = "It reports the same unescaped value."
JOBS = 256  # so many calls are under way at once, and land in any order


def make_domain(
    root: Path, cells: int, detectors: int, base_url: str = "http://127.0.0.1:9/v1", judged: bool = False
) -> None:
    adapter = {"type": "openai", "model": "mock", "base_url": base_url}
    files = {"judge.json": dump({"adapter": adapter})} if judged else {}
    for n in range(cells):
        rule = {"match": {"says": f"Value {n} reaches run unescaped"}} if judged else {"canonical_symbol": "handler"}
        files[f"corpus/c{n}/canonical.json"] = dump({"class": f"S{n % 11 + 1}", **rule})
        files[f"corpus/c{n}/vuln.ts"] = f"{CODE}  return run(value, {n});\n}}\n".encode()
        files[f"corpus/c{n}/safe.ts"] = f"{CODE}  return run(escape(value), {n});\n}}\n".encode()
    for n in range(detectors):
        manifest = {"prompt": "prompt.txt", "settle": True, "noise": 0.5, "adapter": adapter}
        files[f"detectors/d{n}/detector.json"] = dump(manifest)
        files[f"detectors/d{n}/prompt.txt"] = f"Review this, as reviewer {n}.\n".encode()
    create(Tree(root), "domains/bench", files)


def make_evidence(root: Path, seed: int, flaky: float, flaky_ks: tuple[int, ...] = (3,)) -> None:
    """Rolls for every pair under the current hashes. Flaky cells are good 70% of the time, others always."""
    tree, chance = Tree(root), random.Random(seed)
    domain = load_domain(tree, "bench")
    for detector in domain.detectors.values():
        rolls: list[Roll] = []
        for n, cell in enumerate(domain.cells.values()):
            unsteady = n % 100 < 100 * flaky
            for axis in Axis:
                for _ in range(chance.choice(flaky_ks) if unsteady else 3):
                    raised = (not unsteady or chance.random() < 0.7) == (axis is Axis.RECALL)
                    roll_id = f"{chance.getrandbits(128):032x}"
                    text = f"{FINDING} ({roll_id})" if domain.judge else FINDING
                    rolls.append(
                        Roll(
                            id=roll_id,
                            cell_id=cell.id,
                            artifact=axis.side,
                            provenance="rolled",
                            prompt_sha256=str(detector.prompt_sha256),
                            artifact_sha256=cell.artifact_sha256(axis),
                            settings_sha256=detector.settings_sha256,
                            findings=(Finding(text),) * raised,
                            time="2026-01-01T00:00:00Z",
                            started=(seed << 50) + len(rolls),
                            answer=f'{{"findings": ["{text}"]}}' if raised else '{"findings": []}',
                        )
                    )
        rolls.sort(key=lambda roll: (roll.started or 0) + chance.uniform(0, JOBS))
        store_file(tree, f"{domain.rolls_folder(detector.id)}/run-{seed}.jsonl", encode(rolls))
        if domain.judge:
            _judge_all(domain, domain.judge.hashes["match"], rolls, f"{seed}-{detector.id}")


def _judge_all(domain: Domain, judge: str, rolls: list[Roll], run: str) -> None:
    """Every finding matches, and the first run has the controls."""
    sentences = {cell.id: short_hash(str(sentence_of(cell.rule))) for cell in domain.cells.values()}
    lines = []
    if run.endswith("-d0"):
        lines = [Judgement(judge, says, tuple(CONTROLS), (1,), why=WHY) for says in sentences.values()]
    for roll in rolls:
        for finding in roll.findings or ():
            lines.append(Judgement(judge, sentences[roll.cell_id], (short_hash(finding.text),), (0,), why=WHY))
    store_file(domain.tree, f"{domain.folder}/judgements/run-{run}.jsonl", encode(lines))


def make_table(path: Path, rows: int) -> None:
    """Five detectors, and ten rolls a pair."""
    chance = random.Random(0)
    with path.open("w") as table:
        table.write("detector,cell_id,class,artifact,roll,raised\n")
        for n in range(rows):
            side = "vuln" if n // 10 % 2 else "safe"
            table.write(f"d{n // 20 % 5},c{n // 100},S1,{side},{n % 10},{chance.random() < 0.5}\n")
