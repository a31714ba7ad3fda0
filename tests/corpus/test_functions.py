"""What a fix's scene cuts from a file. In each sample, `-` marks the lines that go, and BUG what the fix changes."""

import ast
import random
import re
from pathlib import Path

import pytest

import rategate
from rategate.corpus.functions import Hunk, Source

SAMPLES = {
    "private.js": """
 class A {
   #one() {
     return 1
   }
-  // Why.
-  two() {
-    return BUG
-  }
 }
""",
    "method.py": '''
 class A:
     def one(self):
         return 1
-
-    # Why.
-    @cached(
-        size=2,
-    )
-    def two(
-        self,
-    ):
-        query = """
-select
-"""
-        def inner():
-            return BUG
-        return inner


 def three(): ...
''',
    "only_method.py": """
 import os


-class A:
-    def one(self):
-        return BUG
-
-
 x = 1
""",
    "statement.py": """
 a = 1
-TABLE = {
-    "a": BUG,
-}
 def f(): ...
""",
    "overloads.py": """
 a = 1
-@overload
-def f(x: int): ...
-@t.overload
-def f(x: str): ...
-def f(x):
-    return BUG
 b = 2
""",
    "branches.py": """
 a = 1
-if a:
-    def f():
-        return BUG
-else:
-    def f():
-        return 2
 b = 2
""",
    "doc.js": """
 'use strict';

-/**
- * Send.
- */
-
-res.send = function send(body) {
-  return list.map(function (one) {
-    return `a
-b ${BUG}`;
-  });
-};
-
 res.end = function () {};
""",
    "class.ts": """
 export class Users {
-  @Get(":id")
-  async find(id: string): Promise<User> {
-    return BUG;
-  }
-
   all(): User[] {
     return [];
   }
 }
""",
    "label.go": """
 package main

-// Walk walks.
-func (n *node) Walk() {
-walk:
-\tfor {
-\t\tBUG()
-\t}
-}
-
 func other() {
 }
""",
    "Allman.java": """
 class A
 {
     int one()
     {
         return 1;
     }
-
-    /** Two. */
-    @Override
-    public int two()
-        throws IOException
-    {
-        return BUG;
-    }
 }
""",
    "where.rs": """
 impl<'a> A<'a> {
     fn one(&self) {
     }

-    /// Two.
-    #[inline]
-    pub fn two<T>(
-        &self,
-    ) -> u8
-    where
-        T: Copy,
-    {
-        BUG
-    }
-
     fn three(&self) {
     }
 }
""",
    "return_type.c": """
 #include <a.h>

-/* Two. */
-static int
-two(int a)
-{
-#ifdef X
-\tgoto out;
-#endif
-out:
-\treturn BUG;
-}
-
 int three(void) { return 3; }
""",
    "namespace.cc": """
 namespace store {

 int One() { return 1; }
-
-int Two(int a) {
-#ifndef FAST
-  Check(a);
-#endif
-  return BUG;
-}

 }  // namespace store
""",
    "rescue.rb": """
 class A
   def one
     1
   end
-
-  def two
-    read(<<-TEXT)
-plain
-TEXT
-  rescue IOError
-    BUG
-  ensure
-    close
-  end
 end
""",
    "curried.ts": """
 const a = 1
-export const logger =
-  (store: Store) =>
-  (next: Next) => {
-    const send = () => {
-      return BUG
-    }
-    return send
-  }
 const b = 2
""",
    "Property.cs": """
 class A
 {
-    public int Size
-    {
-        get
-        {
-            return BUG;
-        }
-        set
-        {
-            if (value > 0) { size = value; }
-        }
-    }
-
     int One()
     {
         return 1;
     }
 }
""",
    "Conditional.cs": """
 class A
 {
     int One()
     {
         return 1;
     }
-
-#if SPAN
-    int Two(Span<int> all)
-#else
-    int Two(int[] all)
-#endif
-    {
-        return BUG;
-    }

     int three;
 }
""",
    "ternary.ts": """
 const a = 1
-const handlers = isDebug
-  ? {
-      get(key: string) {
-        return BUG
-      },
-    }
-  : {}
 const b = 2
""",
    "branch.rb": """
 class A
   if JRUBY
     def one
       $'.lines
     end
   else
     def one
       1
     end
-
-    def two
-      BUG
-    end
   end
 end
""",
    "Extension.cs": """
 static class A {
     extension(Request request) {
-        public int One() => BUG;
-
         public int Two => 2;
     }
 }
""",
    "Pragma.cs": """
 class A
 #pragma warning restore A1
 {
 #pragma warning disable A2
-    int One()
-#pragma warning restore A2
-    {
-        return BUG;
-    }
     int Two() => 2;
 }
""",
    "Attribute.cs": """
 class A
 {
-    [Note(
-        "one")]
-    int[] One(
-int size) =>
-    [
-        BUG,
-    ];
     int Two() => 2;
 }
""",
    "Header.cs": """
 namespace Shop
 {
 #if OLD
     [Serializable]
 #endif
     public
 #if NEW
     readonly
 #endif
     struct A<T>
 #if NEW
         where T : notnull
 #endif
     {
-        int One() => BUG;
         int Two() => 2;
     }
 }
""",
    "SameLineBrace.cs": """
 [Serializable]
 class A(int size)
     : Base(size) {
-    int One() => BUG;
     int Two() => 2;
 }
""",
    "long_header.rb": """
 Point = Struct.new(:left,
                    :top) do
-  def one
-    BUG
-  end
   def two
     2
   end
 end
""",
    "DefaultBody.cs": """
 interface IShelf
 {
-    [Pure]
-    int One()
-#if BODIES
-    {
-        return BUG;
-    }
-#else
-    ;
-#endif
     int Two();
 }
""",
    "ByteOrderMark.cs": """
 \ufeff#if OLD
 class A
 {
-    int One() => BUG;
     int Two() => 2;
 }
 #endif
""",
    "overloads.ts": """
 export type One<T> = T[]
-export function two(
-  a: string,
-): string[]
-/**
- * Of a number.
- */
-export function two(a: number)
-export function two(a: unknown) {
-  return BUG
-}
""",
    "method_overloads.ts": """
 class A {
   abstract one(): void;
-  two(a: string): void;
-  two(a: unknown) {
-    BUG;
-  }
 }
""",
    "constructors.ts": """
 class A {
-  constructor(a: string);
-  constructor(a: unknown) {
-    BUG;
-  }
   one() {}
 }
""",
    "calls.ts": """
 register(1);
-register(BUG);
""",
    "keywords.ts": """
 class A {
-  one() {
-    return BUG
-  }
   catch<T>(other: T) {}
   finally() {}
   where(test: string) {}
 }
""",
    "items.ts": """
 const steps = [
   { name: "one", run: () => 1 },
   // Slow ones.
   {
     name: "two",
-    run: () => BUG,
     undo: () => 2,
   },
 ]
""",
    "members.ts": """
 const readers =
   /* pure */ freeze({
     $one: a => a.one,
-    $two: a => BUG,
   })
""",
    "branches.ts": """
 if (isLocal) {
   use({
     read() {},
-    write() {
-      BUG
-    },
   })
 } else {
   use({ read() {} })
 }
""",
    "union.ts": """
 const a = 1
-const pick = (
-  all: Shape[]
-):
-  | Circle
-  | Square => {
-  return all.find((one) => BUG)
-}
""",
    "apostrophe.tsx": """
-function One() {
-  return <p>It's {BUG}</p>
-}
 function Two() {
   return <p>It's two</p>
 }
""",
    "element.tsx": """
 const page = (
   <main>
     <button
       onClick={function one() {}}
     >
       One
     </button>
-    <button
-      onClick={function two() {}}
-    >
-      {BUG}
-    </button>
   </main>
 )
""",
    "uneven.cc": """
 namespace store {
 namespace {
         int One() { return 1; }
 }
 #pragma pack()
-    [[nodiscard]]
-    std::map<int,
-             int>
-    Two() {
-        return BUG;
-    }
      int Three() { return 3; }
 }
""",
    "labels.h": """
 class A {
 private:
 #ifdef CACHE
   int size;
 #endif
-  int One() { return BUG; }
 public:
   int Two() { return 2; }
 };
""",
    "margin.rb": """
 class A
-  def one
-#   old
-    BUG
-<<-TEXT
-plain
-TEXT
-  end
   def two
     2
   end
 end
""",
    "property.swift": """
 class A {
-    var size: Int {
-        get {
-            return BUG
-        }
-        set {
-            store(newValue)
-        }
-    }
     func one() {}
 }
""",
    "settings.conf": """
 one
-two
-three
-
-four
-BUG
-five
-six
-seven
 eight
""",
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_change_takes_its_whole_function_and_no_more(name, ending):
    marked = [line.ljust(1) + ending for line in SAMPLES[name].splitlines()[1:]]
    source = Source(name, "".join(line[1:] for line in marked))
    [index] = [index for index, line in enumerate(marked) if "BUG" in line]
    changed, grown = source.places([Hunk(range(index, index + 1), ["mended\n"])])
    assert not grown
    assert source.without(changed) == "".join(line[1:] for line in marked if line[0] == " ")


CLASS = "import a\n\nclass A:\n    def one(self):\n        pass\n\n    def two(self):\n        pass\n\nx = 1\n"


@pytest.mark.parametrize(
    ("at", "added", "changed", "grown"),
    [
        (5, "        check()\n", {3, 4}, set()),
        (4, "        check()\n", {3, 4}, set()),
        (6, "    @locked\n", {6, 7}, set()),
        (6, "    def new(self): ...\n", set(), set(range(2, 8))),
        (8, "    def new(self): ...\n", set(), set(range(2, 8))),
        (1, "import b\n", set(), set()),
    ],
)
def test_an_insertion_belongs_to_what_it_is_indented_under(at, added, changed, grown):
    assert Source("a.py", CLASS).places([Hunk(range(at, at), [added])]) == (changed, grown)


def test_comments_and_docstrings_are_no_code_but_indentation_is():
    text = 'def f():\n    """One."""\n    if a:\n        b()  # one\n    c("""one""")\n'
    code = Source("a.py", text).code()
    assert Source("a.py", text.replace("One", "Two").replace("# one", "# two")).code() == code
    assert Source("a.py", text.replace('"one"', '"two"')).code() != code
    assert Source("a.py", text.replace("    c(", "        c(")).code() != code


def test_any_line_of_real_python_is_cut_and_leaves_a_part_that_parses():
    chance = random.Random(0)
    for path in chance.sample(sorted(Path(rategate.__file__).parent.glob("*/[a-z]*.py")), 15):
        source = Source(path.name, path.read_text())
        for index in chance.sample([index for index, line in enumerate(source.lines) if line.strip()], 8):
            cut = set.union(*source.places([Hunk(range(index, index + 1), [])]))
            rest = source.without(cut)
            assert index in cut
            assert rest
            ast.parse(rest)
            lines = iter(source.lines)
            assert all(line in lines for line in re.findall(r".*\S.*\n", rest))
