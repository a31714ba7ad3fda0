from datetime import date


def test_a_waiver_of_both_kinds_can_be_renewed(red):
    def waive(kind, *expires):
        output = red.run("waive", "a", "--axis", "precision", kind, "--reason", "known", *expires)
        day = red.stored("precision")[0]["waiver"]["expires"]
        assert f"until {day}" in output
        return date.fromisoformat(day).year

    assert waive("--regression", "--expires", "2990-01-01") == 2990
    assert waive("--below-floor", "--expires", "2995-01-01") == 2990
    assert waive("--below-floor") == 2990
    assert [waive(kind, "--expires", "2999-01-01") for kind in ("--regression", "--below-floor")] == [2999, 2999]
