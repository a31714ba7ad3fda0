"""Where a manifest takes a number, one in quotes is that number. Elsewhere it stays text."""

import pytest

SERVER = {"type": "openai", "model": "m", "version": "2", "params": {"seed": "7"}}


def detector(project, **keys):
    project.detector(**keys)
    domain = project.head().domain
    assert (domain.warnings, domain.blockers) == ([], [])
    return domain.detectors["rev"]


@pytest.mark.parametrize(
    ("key", "text"),
    [("margin", "0.1"), ("noise", "0.5"), ("noise", "0"), ("noise", " .5"), ("margin", "1e-1"), ("k", "5")],
)
def test_in_a_detector(project, key, text):
    assert getattr(detector(project, **{key: text}).manifest, key) == float(text)


def test_in_an_adapter_it_has_the_hash_of_the_number(project):
    def spelled(spell):
        numbers = {"timeout": spell(30), "price": {"input": spell(3), "output": spell(0.5)}}
        return detector(project, adapter=SERVER | numbers | {"keep": {"confidence": {"min": spell(0.7)}}})

    quoted, plain = spelled(str), spelled(float)
    assert (quoted.adapter, quoted.settings_sha256) == (plain.adapter, plain.settings_sha256)
    assert (quoted.adapter.version, quoted.adapter.params) == ("2", {"seed": "7"})


def test_in_a_cell(project):
    project.cell("a", match={"patterns": ["1"], "within": "0", "lines": {"vuln": [["1", "2"]], "safe": [[1, 1]]}})
    rule = project.head().domain.cells["a"].rule
    assert (rule.patterns, rule.within, list(rule.lines["vuln"][0])) == (["1"], 0, [1, 2])


@pytest.mark.parametrize("wrong", [{"k": "2"}, {"k": "3.5"}, {"margin": "1"}, {"noise": "-1"}])
def test_a_wrong_number_is_as_wrong_in_quotes(project, wrong):
    project.detector(**wrong)
    assert f"`{next(iter(wrong))}`" in project.why_red()


def test_it_turns_no_switch_on(project):
    project.detector(adapter=SERVER | {"line_numbers": "1"})
    assert not project.head().domain.detectors["rev"].adapter.line_numbers
