"""Source code reaches a model as its author wrote it, and a fix of one letter stays visible."""

import pytest

from rategate.history.text import text_of

JAPANESE = '# 管理者だけが削除できる\nif role == "管理者":\n    drop()\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "shift_jis"])
def test_source_is_read_in_its_own_encoding(encoding):
    assert text_of(JAPANESE.encode(encoding)) == JAPANESE


@pytest.mark.parametrize("text", ["", 'x = "ÄÄÄÄÄ ßßßßß"', '# coding: latin-1\nx = "é"\n', "+/v8 a+AGE-b"])
def test_utf8_is_never_taken_for_another_encoding(text):
    assert text_of(text.encode()) == text


@pytest.mark.parametrize("before", [b'name = "caf', bytes(range(1, 256))])
def test_a_fix_of_one_letter_differs(before):
    flawed, fixed = text_of(before + b'\xe8"\n'), text_of(before + b'\xe9"\n')
    assert flawed != fixed
    assert "\ufffd" not in flawed + fixed
