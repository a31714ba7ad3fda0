"""One lexer tells a change of code from a change of comments or layout."""

import pytest

from rategate.corpus.excerpt import with_old_comments, without_comments
from rategate.corpus.lexing import lexed


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.c", "x = q[n];", "x = q[--n];"),
        ("a.java", "f(a,\n  --n);", "f(a,\n  --m);"),
        ("a.js", "class A { f() { return this.#a } }", "class A { f() { return this.#b } }"),
        ("a.ts", "class A {\n  #a = 1\n}", "class A {\n  #b = 1\n}"),
        ("a.py", "x = a // 2", "x = a // 3"),
        ("a.py", "x = 'a # b'", "x = 'a  # b'"),
        ("a.py", "if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
        ("a.yml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
        ("a.rb", 'x = "#{a}"', 'x = "#{b}"'),
        ("a.rb", "# frozen_string_literal: true\nx", "x"),
        ("a.sh", "echo ${#a}", "echo ${#b}"),
        ("a.css", "a { color: #fff; --b: 1 }", "a { color: #fff; --b: 2 }"),
        ("a.cs", "#if A\nf();\n#endif", "#if B\nf();\n#endif"),
        ("a.rs", "#[cfg(a)]\nfn f() {}", "#[cfg(b)]\nfn f() {}"),
    ],
)
def test_a_change_of_code(name, old, new):
    assert lexed(name, old).code != lexed(name, new).code


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.c", "f(a,b); /* one */\n", "// two\nf(a,\r\n  b);\r\n"),
        ("a.py", "def f():\n  g(a, b)\n", 'def f():\n  """Why."""\n  g(a,\n    b)  # two\n'),
        ("a.lua", "f() -- one\n", "f() -- two\n"),
        ("a.sql", "select 1; -- one\n", "select 1;\n"),
        ("a.rs", "/// One.\nfn f() {}\n", "/// Two.\nfn f() {}\n"),
        ("a.rb", "=begin\none\n=end\nf\n", "f # two\n"),
    ],
)
def test_a_change_of_comments_or_layout(name, old, new):
    assert lexed(name, old).code == lexed(name, new).code


def test_an_attributes_docstring_goes_and_leaves_no_pass():
    text = 'class A:\n    safe = True\n    """Stops an injection."""\n\n\nB = \\\n    """kept"""\n'
    bare = without_comments(text, lexed("a.py", text).comments)
    assert bare == text.replace('    """Stops an injection."""\n', "")


def test_a_paragraph_that_the_fix_takes_from_a_doc_comment_stays():
    column = "/// Columns.\n///\nPARAGRAPH/// Off by default.\nfn column() {}\n"
    old = column.replace("PARAGRAPH", "/// Of the first line.\n///\n")
    new = "/// New.\n///\n/// More.\n///\n/// End.\nfn added() {}\n\nfn kept() {}\n\n" + column.replace("PARAGRAPH", "")
    assert with_old_comments("a.rs", "fn kept() {}\n\n" + old, new) == "fn added() {}\n\nfn kept() {}\n\n" + old


@pytest.mark.parametrize(
    "holder", ['const A: &str = "\nTEXT";', 'const A: &str = r#"\n"\nTEXT"#;', 'const A: char = \'"\'; f("\nTEXT");']
)
def test_a_brace_in_a_rust_string_ends_no_block(holder):
    text = "fn a() {\n}\n" + holder.replace("TEXT", "}\n// text\n") + "\nfn b() {\n}\n// last\n"
    [comment] = lexed("a.rs", text).comments
    assert (text[comment.start : comment.end], text.splitlines()[comment.line]) == ("// last", "// last")


def test_a_brace_in_a_nested_rust_comment_ends_no_block():
    assert lexed("a.rs", "/* /* a */\n}\nb */\nfn f() {\n}\ng();").code == lexed("a.rs", "fn f() {} g();").code


def test_a_comment_whose_line_the_fix_removes_keeps_the_lines_margin():
    old, new = "def f():\n    a()\n    b()  # why\n    c()\n", "def f():\n    a()\n    c()\n"
    assert with_old_comments("a.py", old, new) == "def f():\n    a()\n    # why\n    c()\n"
