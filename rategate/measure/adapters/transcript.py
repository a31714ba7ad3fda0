"""What an agent's run adds up to: which of its words are the answer, and whether it saw the change.

The answer is what a team would get in production. Each program's own file fills a `Transcript` from its events.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from rategate.history.checkouts import Stage
from rategate.measure.adapters.call import Reply

Comment = dict[str, Any]
# A message that only says what the agent will do next. Any other may be a review, and is kept.
NARRATION = re.compile(
    r"(?i)((ok(ay)?|good|first|next|now),? )*"
    r"(let me|let.s|I.ll|I will|I.m going to|I need to|checking|looking|reading)\b"
    r"([^.:;,!?\n]|\.\w){0,200}[.:]*"
)
HERE_DOCUMENT = re.compile(r"""(?ms)\b(?:cat|tee)\b[^\n]*<<-?\s*['"\\]?(\w+)[^\n]*\n(?P<text>.*?)\n\s*\1$""")
ECHO_TO_FILE = re.compile(
    r"""\b(?:echo|printf) (?P<text>(?:'[^']*'|"(?:\\.|[^"\\])*"|[^'";&|>\n])+)"""
    r"(?:>>?(?!>|&|\s*/dev/)|\|\s*tee\b)"
)
WRITING = re.compile(
    r"(?i)(write|append|dump)\w* ?\(|file=|\b(sed|perl) -\w*i|\b(dd|tee|ed|patch|git apply)\s"
    r"|(?<![-=2<])>>?\s*(?!/dev/)[\"']?[\w~$/.-]*[./]\w"  # into a file
)
HOLDS_TEXT = re.compile(r"""<<|(['"]).{20,}\1""", re.DOTALL)
POSTING = re.compile(r"(?s)\bgh ((pr|issue) (comment|review)\b|api .*body)")
FROM_A_FILE = re.compile(r"""(--body-file[ =]|\s-F |body=@|\$\((cat |< ?))["']?(?P<file>[\w~$/.-]*\w)(?![\w=\[])""")
SEARCH = re.compile(r"\s*(cd \S+ && )?(git )?(e?grep|rg)\s")
TELLING_LINE = 8  # characters; a shorter line, such as `else:`, may turn up in any output


class Transcript(Struct):
    """What one run's events add up to."""

    messages: list[str] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)  # each text that it tried to write or post, with its call
    posted: list[Comment] = field(default_factory=list)  # on the pull request
    held_back: list[str] = field(default_factory=list)  # the comments that only the seal may have denied
    filed: list[Comment] | None = None  # with the program's own tool for findings
    structured: str | None = None  # the value that a schema asked for
    seen: list[str] = field(default_factory=list)  # its tools' results, and what a slash command put in its prompt
    denied: int = 0
    usage: Reply = field(default_factory=Reply)  # the model, the tokens and the cost
    ended: bool = False  # its last event came
    error: str | None = None  # in the program's words
    status: int | None = None  # the HTTP status behind the error; 0 if no connection held
    setup_fix: str | None = None  # the cure, if every call would fail alike

    def look(self) -> None:
        """Note that the agent calls a tool, and drop the messages that only announced it."""
        self.messages = [message for message in self.messages if not NARRATION.fullmatch(message.strip())]

    def note_writing(self, command: str) -> None:
        """Keep the text that a command or a patch would write or post. It may be denied, and it may be the review."""
        self.written |= dict.fromkeys(_texts_of(command), command)
        if POSTING.search(command) and (source := FROM_A_FILE.search(command)):  # the seal denied writing that file
            name = posixpath.basename(source["file"])
            for text, call in self.written.items():
                if name in call and not POSTING.search(text):
                    self.held_back.append(text.strip())

    def note_denial(self, command: str) -> None:
        """Keep a denied comment that came from `$(cat <<EOF ...)`. Production allows that, and the seal may not."""
        if POSTING.search(command):
            self.held_back += [one["text"].strip() for one in HERE_DOCUMENT.finditer(command)]

    def answer(self, output: str) -> str:
        """Return the text to read as the adapter's `output`."""
        if self.structured is not None:
            return self.structured
        if self.posted or self.filed is not None:
            parts = [*self._comments(output), *self.messages[-1:]]
        elif output != "prose":
            parts = self.messages[-1:]
        else:
            parts = [*self.written, *self.messages]
        return "\n\n".join(parts)

    def _comments(self, output: str) -> Iterator[str]:
        bodies = {comment["body"].strip() for comment in self.posted}
        posted = self.posted + [{"body": text} for text in dict.fromkeys(self.held_back) if text not in bodies]
        if output == "findings":
            yield json.dumps([*(self.filed or ()), *posted], ensure_ascii=False)
            return
        if self.filed is not None:
            in_words = "\n".join(map(_in_words, self.filed)) or "No findings."
            yield in_words if output == "prose" else json.dumps(self.filed)
        yield from map(_in_words, posted)

    def saw(self, stage: Stage, work: Path, prompt: str) -> bool:
        """Say whether the prompt or a tool's result held a line of the change, or for a scan a line of any file."""
        seen = "\n".join([prompt, *self.seen])
        if stage.main != stage.tip:
            return any(line in seen for line in _changed_lines(stage.diff.decode(errors="replace")))
        files = (work / name for name in stage.names)
        texts = (file.read_text("utf-8", "replace") for file in files if file.is_file() and not file.is_symlink())
        return any(line in seen for text in texts for line in _telling(text.splitlines()))


def _texts_of(command: str) -> list[str]:
    """Return what a command would write or post. Where the text cannot be picked out, the judge gets all of it."""
    if "*** Begin Patch" in command:
        return ["\n".join(line[1:] for line in command.splitlines() if line.startswith("+"))]
    if found := list(HERE_DOCUMENT.finditer(command)) or list(ECHO_TO_FILE.finditer(command)):
        return [one["text"].strip().strip("'\"") for one in found]
    writes = WRITING.search(command) and HOLDS_TEXT.search(command) and not SEARCH.match(command)
    return [command] if writes or POSTING.search(command) else []


def _in_words(comment: Comment) -> str:
    """Return a posted comment or a filed finding as a passage that begins with its place."""
    words = " ".join(str(comment[key]) for key in ("body", "summary", "failure_scenario") if comment.get(key))
    place = ":".join(str(comment[key]) for key in ("file", "line") if comment.get(key))
    if comment.get("end_line") not in (None, comment.get("line")):
        place += f"-{comment['end_line']}"
    if comment.get("severity"):
        place += f" ({comment['severity']})"
    return f"- {place}: {words}" if place else words


def _changed_lines(diff: str) -> list[str]:
    """Return the lines that a diff adds. If it adds none, return those that it removes, and its files' headers."""
    lines = [line for line in diff.splitlines() if not line.startswith(("+++ ", "--- "))]
    added = _telling([line[1:] for line in lines if line.startswith("+")])
    return added or _telling([line.removeprefix("-") for line in lines if line.startswith(("-", "diff --git "))])


def _telling(lines: list[str]) -> list[str]:
    """Return the lines that are unlikely to be seen by chance. Short lines count only where all are short."""
    worded = [line.strip() for line in lines if any(map(str.isalnum, line))]
    return [line for line in worded if len(line) >= TELLING_LINE] or worded
