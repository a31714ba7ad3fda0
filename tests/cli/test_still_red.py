"""A command that ends in a rebuild says when `check` would still fail, and how to mend that."""

import pytest

STILL_RED = "the gate is still red"


def change_the_prompt(project):
    project.prompt("Another.\n")


def route_no_cell(project):
    project.detector(files=["*.py"])


def add_an_empty_solution(project):
    project.write("solutions/fix/solution.json", {"covers": ["S1"]})


def leave_a_class_uncovered(project):
    project.detector(covers=["S1"])


@pytest.mark.parametrize("spoil", [change_the_prompt, route_no_cell, add_an_empty_solution, leave_a_class_uncovered])
def test_rebuild_names_every_cause_that_check_will(project, spoil):
    project.measure("one", a_safe="111")
    assert STILL_RED not in project.run("rebuild")
    spoil(project)
    output = project.run("rebuild")
    assert STILL_RED in output
    for cause in project.check().causes:
        assert cause.fix
        assert str(cause) in output


def test_a_roll_of_one_cell_names_the_command_that_rolls_the_rest(chat):
    chat.roll()
    change_the_prompt(chat)
    output = chat.run("roll", "--cell", "a")
    assert STILL_RED not in chat.paste(output.partition(STILL_RED)[2], "roll")
    assert chat.check().passed


def test_the_other_commands_that_rebuild_say_so_too(project):
    project.measure("one", a_safe="000")
    add_an_empty_solution(project)
    assert STILL_RED in project.run("overrule", project.rolls()[0]["id"], "--as", "clear", "--reason", "read it")
    assert STILL_RED in project.run("skip", "b", "--reason", "too large")
    assert STILL_RED in project.run("import", project.root.parent / "rolls.csv", "--assume-current")
