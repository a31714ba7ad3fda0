"""Every command once as a real process, in the order in which a team meets them."""

from kit import Project

from rategate.cli import COMMANDS


def test_every_command(tmp_path, server):
    project = Project(tmp_path / "repo", "security")
    seen = set()

    def says(words, *args, code=0):
        seen.add(args[0])
        assert words in project.spawn(*args, code=code)

    says("created domains/security", "init")
    manifest = project.domain / "detectors/reviewer/detector.json"
    manifest.write_text(manifest.read_text().replace("http://127.0.0.1:8080/v1", server.url))
    for text in ("runQuery(raw)\n", "runQuery(escaped)\n"):
        (project.root / "db.py").write_text(text)
        project.commit()
    says("created", "add", "db", "--class", "S1", "--from-fix", "HEAD", "--symbol", "runQuery")
    says("6 calls", "roll", "--cell", "db")
    (tmp_path / "rolls.csv").write_text("cell_id,artifact,roll,raised\nS1-user-lookup,safe,1,no\n")
    says("imported 1 new roll", "import", tmp_path / "rolls.csv", "--assume-current")
    says("already match", "rebuild")
    says("already match", "judge")
    says("PASS: recheck", "recheck")
    says("PASS: precision-gate (1 of 2 measured)", "gate")
    says("measured 3/3", "ledger")
    says("it has no findings", "show", "db")
    says("1 overruled", "overrule", project.rolls()[0]["id"], "--as", "clear", "--reason", "read it")
    says("accepted its drop", "waive", "db", "--axis", "recall", "--regression", "--reason", "meant")
    says("wrote", "skip", "S1-user-lookup", "--reason", "an example")
    says("deleted 0 files", "prune")
    says("nothing to compare", "diff", "--base", "HEAD")
    says("all deterministic gates green", "check")
    says("is missing", "report", "--check", code=1)
    assert seen == set(COMMANDS)
