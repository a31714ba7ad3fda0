"""`prune` and a resumed `recheck`, where there is a judge."""

import json

import pytest
from mock_server import completion

from rategate.report.digest import digest_of


def reword(project, server, word):
    def answer(text):
        findings = [f"a {word} nit", *[f"a {word} injection"] * ("raw" in text)]
        is_prose = "prose" in (project.domain / "detectors/rev/detector.json").read_text()
        return completion("\n".join(f"- {finding}" for finding in findings) if is_prose else json.dumps(findings))

    server.answer = answer
    project.prompt(f"Be {word}.\n")
    project.roll()
    project.commit()
    return set(project.domain.glob("judgements/*"))


@pytest.mark.parametrize("output", ["findings", "prose"])
def test_judgements_go_with_their_rolls_but_controls_and_the_bases_stay(judged, server, output):
    judged.adapter(output=output)
    first, second, _, all_four = (reword(judged, server, word) for word in ("first", "second", "third", "fourth"))
    judged.run("prune", "--base", "main~")
    assert set(judged.domain.glob("judgements/*")) == all_four - (second - first)
    judged.run("check", "--base", "main~")


def test_an_earlier_judges_go(judged):
    judged.roll()
    old = set(judged.domain.glob("judgements/*"))
    manifest = json.loads((judged.domain / "judge.json").read_text())
    judged.write("judge.json", {"adapter": manifest["adapter"] | {"model": "j2"}})
    judged.run("judge")
    judged.commit()
    judged.run("prune")
    assert (any(file.exists() for file in old), judged.check().passed) == (False, True)


def test_only_the_last_recheck_stays_and_the_digest_with_it(judged):
    judged.roll()
    judged.run("recheck")
    old = set(judged.domain.glob("rechecks/**/*.json*"))
    judged.run("recheck")
    judged.commit()
    both, digest = set(judged.domain.glob("rechecks/**/*.json*")), digest_of(judged.check())
    judged.run("prune")
    assert (set(judged.domain.glob("rechecks/**/*.json*")), digest_of(judged.check())) == (both - old, digest)


def test_a_resumed_recheck_has_its_rolls_judged_and_makes_none_again(judged, server):
    judged.roll()
    server.answer = lambda text: completion(json.dumps(["a new injection"] * ("raw" in text)))
    judged.run("recheck")
    for pattern in ("rechecks/*.json", "judgements/*"):
        max(judged.domain.glob(pattern)).unlink()
    asked = len(server.requests)
    assert ("PASS: recheck" in judged.run("recheck"), len(server.requests)) == (True, asked)
