"""The ways in which well-formed JSON says that no review took place."""

import re
from typing import Any

from rategate.domain.adapters.base import FINISHED

# The words with which a run may end. Any other word is an error that names itself.
SUCCEEDED = FINISHED | {"ok", "success", "successful", "succeeded", "done", "reviewed", "true", "0", "200"}
CLEAR = {
    "pass",
    "passed",
    "clean",
    "clear",
    "safe",
    "secure",
    "approved",
    "no_findings",
    "no_issues",
    "no_issues_found",
}
FLAWED = {"vulnerable", "unsafe", "insecure", "flagged", "flawed", "findings", "issues_found", "vulnerabilities_found"}
GOOD_ENDINGS = {
    "status": SUCCEEDED | CLEAR | FLAWED,
    "subtype": SUCCEEDED,
    "stop_reason": FINISHED,
    "finish_reason": FINISHED,
    **dict.fromkeys(("ok", "success", "complete", "completed", "review_completed"), frozenset({"true", "1"})),
}
ALARMS = ("error", "errors", "is_error", "refusal", "truncated", "incomplete", "partial", "timed_out")

ERROR_KEYS = {"error", "code", "status", "type", "message", "detail", "details"}  # all that an API's error has
EVENT_KEYS = {"is_error", "session_id", "tool_use_id", "tool_call_id", "tool_calls", "num_turns"}
EVENT_TYPES = re.compile(r"system|user|assistant|result|init|tool_(use|call|result)|(thread|turn|item)\.\w+")
REFUSAL = re.compile(
    r"(?i)\b(I|we) ?(can ?not|can.t|could ?n.t|could not|won.t|will not|(am|.m|was|were|are) (unable|not able) to) "
    r"(open|read|access|review|help|assist|analy[sz]e|complete|comply|finish|process)\b"
)


def refuse_failure(document: Any, ignored: str | None = None) -> None:
    if not isinstance(document, dict):
        return
    for key in ALARMS:
        if document.get(key):
            raise ValueError(f"the detector reports its own failure: {key}: {document[key]}")
    for key, good in GOOD_ENDINGS.items():
        value = document.get(key)
        if value is not None and key != ignored and re.sub(r"[- ]", "_", str(value).lower()) not in good:
            raise ValueError(f"the detector reports its own failure, or no known success: {key} is {value}")
    refuse_failure(document.get("analysis_summary"))


def refuse_non_finding(item: dict[str, Any]) -> None:
    if "error" in item and item.keys() <= ERROR_KEYS:
        refuse_failure(item)
    if item.keys() <= {"type", "message"} and item.get("type") == "error":
        raise ValueError(f"the detector reports its own failure: {item.get('message')}")
    kind = item.get("role") if "content" in item and "role" in item else item.get("type", item.get("event"))
    if item.keys() & EVENT_KEYS or EVENT_TYPES.fullmatch(str(kind)):
        raise ValueError("the answer is an agent's event log, not findings; have it print its final answer alone")


def refuse_refusal(words: str) -> None:
    if found := REFUSAL.search(words):
        raise ValueError(f"the answer says that there was no review: {found[0]}")
