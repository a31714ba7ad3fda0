"""A key that a later release gave a meaning, with a value of another JSON type, is the owner's."""

import pytest

SERVER = {"type": "openai", "model": "m"}


@pytest.mark.parametrize("own", [{"k": "top-k"}, {"skip": True}, {"skip": ["x"]}, {"settle": "later"}, {"k": None}])
def test_in_a_detector(project, own):
    project.detector(**own)
    assert f"`{next(iter(own))}`" in project.run("check")
    assert "a key of your own" in project.head().domain.warnings[0]


@pytest.mark.parametrize("own", [{"price": "cheap"}, {"keep": True, "headers": []}, {"line_numbers": "yes"}])
def test_in_an_adapter_where_it_changes_no_hash(project, own):
    project.detector(adapter=SERVER)
    plain = project.head().domain.detectors["rev"].settings_sha256
    project.detector(adapter=SERVER | own)
    domain = project.head().domain
    assert (domain.detectors["rev"].settings_sha256, len(domain.warnings)) == (plain, len(own))


@pytest.mark.parametrize("own", [{"sides": 2}, {"match": {"patterns": ["x"], "lines": "10-12", "files": 3}}])
def test_in_a_cell(project, own):
    project.cell("a", **own)
    assert "a key of your own" in project.run("check")


@pytest.mark.parametrize("wrong", [{"k": 2}, {"k": 3.5}, {"skip": {"a": 1}}, {"covers": "S1"}])
def test_a_wrong_value_of_the_right_type_or_of_a_first_key_is_an_error(project, wrong):
    project.detector(**wrong)
    assert f"`{next(iter(wrong))}" in project.why_red()
