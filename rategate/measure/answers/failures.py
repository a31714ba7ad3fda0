"""The ways in which well-formed JSON says that no review took place."""

import re
from typing import Any

from rategate.terms import FINISHED

# The words with which a run may end. Any other word is an error that names itself.
SUCCEEDED = FINISHED | {"ok", "success", "successful", "succeeded", "done", "reviewed", "true", "0", "200"}
CLEAR = {"pass", "passed", "clean", "clear", "safe", "secure", "approved"}
CLEAR |= {f"no_{what}{found}" for what in ("findings", "issues", "vulnerabilities") for found in ("", "_found")}
FLAWED = {"vulnerable", "unsafe", "insecure", "flagged", "flawed", "changes_requested"}
FLAWED |= {"findings", "issues_found", "vulnerabilities_found"}
GOOD_ENDINGS = {
    **dict.fromkeys(("status", "state"), SUCCEEDED | CLEAR | FLAWED),
    **dict.fromkeys(("stop_reason", "finish_reason"), FINISHED),
    **dict.fromkeys(("ok", "success", "complete", "completed", "review_completed"), frozenset({"true", "1"})),
    "subtype": SUCCEEDED,
}
ALARM = re.compile(
    r"(is_?|has_?)?(errors?|exception|failure|failed|refusal|refused|truncated|incomplete|partial|timed_?out|skipped"
    r"|aborted|cancell?ed)(_?(message|msg|code|type|text|reason|details?))?"
)
ABOUT_THE_RUN = {"analysis_summary", "summary", "metadata", "meta", "run", "scan", "result"}

ERROR_KEYS = {"error", "code", "status", "type", "message", "detail", "details", "file", "path"}  # and no more
EVENT_KEYS = {"is_error", "session_id", "tool_use_id", "tool_call_id", "tool_calls", "num_turns"}
EVENT_TYPES = re.compile(
    r"system|user|assistant|result|init|text|thinking|tool_(use|call|result)|(thread|turn|item)\.\w+"
)
REFUSAL = re.compile(
    r"(?im)(\b(I|we) ?(can ?not|can.t|could ?n.t|could not|won.t|will not|(am|.m|was|were|are) (unable|not able) to)"
    r"|^\W*(unable to|failed to|could not|cannot)) "
    r"(open|read|access|review|help|assist|analy[sz]e|complete|comply|finish|process|provide|perform)\b"
    r"|^\W*(error|exception|traceback)\b ?[:(].*"
)


def refuse_failure(document: Any, ignored: str | None = None) -> None:
    if not isinstance(document, dict):
        return
    for name, value in document.items():
        key = name.lower()
        if value and ALARM.fullmatch(key):
            raise ValueError(f"the detector reports its own failure: {name}: {value}")
        if value is not None and key in GOOD_ENDINGS and key != ignored and _word(value) not in GOOD_ENDINGS[key]:
            raise ValueError(f"the detector reports its own failure, or no known success: {name} is {value}")
        if key in ABOUT_THE_RUN:
            refuse_failure(value)


def refuse_contradiction(document: Any) -> None:
    """Of an answer with no findings, which must then report no flaw in another way."""
    for name, value in document.items() if isinstance(document, dict) else ():
        listed = isinstance(value, list) and value and re.search(r"(?i)vuln|issue|flaw|finding|result|problem", name)
        if listed or (name.lower() in ("status", "verdict") and _word(value) in FLAWED):
            raise ValueError(f"the answer has no findings, and yet reports a flaw under `{name}`")


def _word(value: Any) -> str:
    return re.sub(r"[- ]", "_", str(value).lower())


def refuse_non_finding(item: dict[str, Any]) -> None:
    if "error" in item and item.keys() <= ERROR_KEYS:
        refuse_failure(item)
    if item.keys() <= {"type", "message"} and item.get("type") == "error":
        raise ValueError(f"the detector reports its own failure: {item.get('message')}")
    if isinstance(item.get("findings"), list):
        raise ValueError("the answer is a list of reviews, not of findings")
    kind = item.get("role") if "content" in item and "role" in item else item.get("type", item.get("event"))
    if item.keys() & EVENT_KEYS or EVENT_TYPES.fullmatch(str(kind)):
        raise ValueError("the answer is an agent's event log, not findings; have it print its final answer alone")


def refuse_refusal(words: str) -> None:
    if found := REFUSAL.search(words):
        raise ValueError(f"the answer says that there was no review: {found[0]}")
