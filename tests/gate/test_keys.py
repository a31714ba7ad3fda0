"""A key that rategate knows has a valid value, or is an error that shows one. Any other key is the user's own."""

import json
from typing import get_args

import pytest
from msgspec import structs

from rategate.corpus.labels import Label
from rategate.gate import manifests
from rategate.gate.parsing import convert
from rategate.gate.reader import valid_value
from rategate.gate.rules import Match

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
def test_a_quoted_number_in_a_detector(project, key, text):
    assert getattr(detector(project, **{key: text}).manifest, key) == float(text)


def test_a_quoted_number_in_an_adapter_it_has_the_hash_of_the_number(project):
    def spelled(spell):
        numbers = {"timeout": spell(30), "price": {"input": spell(3), "output": spell(0.5)}}
        return detector(project, adapter=SERVER | numbers | {"keep": {"confidence": {"min": spell(0.7)}}})

    quoted, plain = spelled(str), spelled(float)
    assert (quoted.adapter, quoted.settings_sha256) == (plain.adapter, plain.settings_sha256)
    assert (quoted.adapter.version, quoted.adapter.params) == ("2", {"seed": "7"})


def test_a_quoted_number_in_a_cell(project):
    project.cell("a", match={"patterns": ["1"], "within": "0", "lines": {"vuln": [["1", "2"]], "safe": [[1, 1]]}})
    rule = project.head().domain.cells["a"].rule
    assert (rule.patterns, rule.within, list(rule.lines["vuln"][0])) == (["1"], 0, [1, 2])


@pytest.mark.parametrize("wrong", [{"k": "2"}, {"k": "3.5"}, {"margin": "1"}, {"noise": "-1"}])
def test_a_wrong_number_is_as_wrong_in_quotes(project, wrong):
    project.detector(**wrong)
    assert f"`{next(iter(wrong))}`" in project.why_red()


@pytest.mark.parametrize(("text", "meant"), [("true", True), ("True", True), ("false", False)])
def test_a_quoted_boolean_is_that_boolean(project, text, meant):
    loaded = detector(project, settle=text, adapter=SERVER | {"line_numbers": text})
    assert loaded.manifest.settle is meant
    assert loaded.adapter.line_numbers is meant


@pytest.mark.parametrize(
    ("key", "wrong"),
    [
        ("margin", "10%"),
        ("margin", True),
        ("noise", "0,5"),
        ("noise", "inf"),
        ("noise", "null"),
        ("noise", "false"),
        ("settle", "yes"),
        ("settle", "1"),
        ("k", None),
        ("skip", ["a"]),
        ("covers", "S1"),
        ("prompt_sha256", "abc"),
    ],
)
def test_a_bad_value_is_an_error_that_shows_a_good_one(project, key, wrong):
    project.detector(**{key: wrong})
    why = project.why_red()
    assert f"`{key}`" in why
    assert valid_value(key) in why


def test_so_it_is_in_an_adapter_and_in_a_rule(project):
    project.detector(adapter=SERVER | {"keep": {"confidence": {"min": "80%"}}})
    project.cell("a", match={"patterns": ["x"], "lines": "10-12"})
    why = project.why_red()
    assert valid_value("keep") in why
    assert valid_value("lines") in why


def test_a_typo_is_an_error_unless_it_is_marked_as_ones_own(project):
    project.detector(margn=0.1)
    assert "did you mean `margin`? If the key is your own, start it with `x-`" in project.why_red()
    assert detector(project, **{"x-margin": "wide", "_settle": 1}).manifest.margin is None


FILES = "Taxonomy Canonical SceneManifest JudgeManifest DetectorManifest SolutionManifest Overruling"


@pytest.mark.parametrize("kind", [*map(vars(manifests).get, FILES.split()), *get_args(manifests.Known), Match, Label])
def test_every_key_has_a_valid_example_in_valid_values_toml(kind):
    for field in structs.fields(kind):
        _, such_as, example = valid_value(field.encode_name).partition(", such as ")
        assert such_as, field.encode_name
        convert(json.loads(example), field.type)
