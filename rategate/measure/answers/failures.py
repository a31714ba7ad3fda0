"""The ways in which a well-formed answer says that no review took place.

An agent that could not read the code may still print an empty list of findings, beside an error field or an apology.
That must not count as a clean review. Each `refuse_` function raises a ValueError that quotes the sign it found.
"""

import re
from collections.abc import Iterator
from typing import Any

from rategate.measure.answers.unusable import Unusable

# What servers call an answer that came to its natural end.
FINISHED = {"stop", "eos", "eos_token", "eot", "end", "end_turn", "stop_sequence", "complete", "completed", "finished"}
# The words with which a run may end. Any other word is an error that names itself.
SUCCEEDED = FINISHED | {"ok", "success", "successful", "succeeded", "done", "reviewed", "true", "0", "200"}
CLEAR = {"pass", "passed", "clean", "clear", "safe", "secure", "approved"}
CLEAR |= {f"no_{what}{found}" for what in ("findings", "issues", "vulnerabilities") for found in ("", "_found")}
FLAWED = {"vulnerable", "unsafe", "insecure", "flagged", "flawed", "changes_requested"}
FLAWED |= {"findings", "issues_found", "vulnerabilities_found"}
# The keys that tell how a run ended, each with the values that are good.
GOOD_ENDINGS = {
    **dict.fromkeys(("status", "state"), SUCCEEDED | CLEAR | FLAWED),
    **dict.fromkeys(("stop_reason", "finish_reason"), FINISHED),
    **dict.fromkeys(("ok", "success", "complete", "completed", "review_completed"), frozenset({"true", "1"})),
    "subtype": SUCCEEDED,
}
# A key that reports a failure when it is set, such as `is_truncated` or `error_count`.
ALARM = re.compile(
    r"((is_?|has_?)?(refusal|refused|truncated|incomplete|partial|skipped|aborted|cancell?ed)"
    r"|\w*?(errors?|exceptions?|failures?|failed|timed_?out))"
    r"(_?(message|msg|code|type|text|reason|details?|count|status|agents|files|steps))?"
)
# Unless it is a setting, such as `stop_on_error`, or says what the reviewed code does, such as `handles_errors`.
NO_ALARM = re.compile(
    r"(no|ignore|allow)_\w+|(\w+_)?(on|handles?|catches|checks|logs|swallows|ignores|suppresses|propagates|wraps"
    r"|leaks|exposes|throws?|raises?|returns|retries)_(\w+_)?(error|exception|failure)s?(_details?)?"
)
# In a nested object, which may be about anything, only such a word makes a status a failure.
FAILED = re.compile(r"error|fail|crash|timed?_?out|abort|cancel|kill|skip|incomplete|partial|denied|refus|limit")
ABOUT_THE_RUN = {"analysis_summary", "summary", "metadata", "meta", "run", "scan", "result"}
ABOUT_THE_RUN |= {"agent", "agents", "subagents", "reviewers", "workers", "steps", "stages"}
NOT_OF_THE_RUN = {"findings", "permission_denials"}
_CANNOT = (
    r"(\b(I|we) ?(can ?not|can.t|could ?n.t|could not|won.t|will not|(am|.m|was|were|are) (unable|not able) to"
    r"|(was|were)n.t able to)|^\W*(unable to|failed to|could not|cannot))"
)
_THE_CODE = r"(diffs?|(source )?code|files?|changes|patch|source|repo(sitory)?|pull request|PR|contents?|review)"
# Words that decline the review, or say that the code was not there to read.
REFUSAL = re.compile(
    rf"(?im){_CANNOT} (open|read|access|review|help|assist|analy[sz]e|complete|comply|finish|process|provide|perform)\b"
    # To find no flaw is a review, and to find no code is none.
    rf"|({_CANNOT}|\b(I|we) (do|did) ?n.t|\b(I|we) (do|did) not) (\w+ly )?"
    r"(see|find|locate|load|fetch|retrieve|view|get|obtain|inspect|examine|receive|do|run|have access to) "
    # Nor is "any code in this diff that is vulnerable" about the code's absence.
    r"(?!any [^.;\n]*\b((that|which|where|whose)\b(?! (I|we|you)\b)"
    r"|with |vulnerable|unsafe|affected|worth|\w+ing (an?|the|to) ))"
    rf"((the|an?|any|this|that|your) )?((actual|attached|changed|git|provided) )?{_THE_CODE}"
    r"(?=[ \t]*([^\w \t-]|$)| (to review|to analy[sz]e|you|in|here|at|for|from|because|so|but|as|and|itself)\b)"
    rf"|\bno {_THE_CODE} ((was|were|is|has been) )?(provided|attached|supplied|given|included|available|to review)"
    rf"|\bthe {_THE_CODE} (is|was|are|were|(seems|appears) to be) (empty|missing(?=[.,;])|truncated|unavailable"
    r"|not (provided|attached|available|accessible|found))"
    rf"|\bplease (provide|paste|share|attach) (the|a|your) {_THE_CODE}|\bnothing to review"
    r"|(^\W*|\bI.m |\bI am )sorry\b|\b(I apologi[sz]e|apologies)\b"
    r"|^\W*(error|exception|traceback)\b ?[:(].*"
)
ERROR_KEYS = {"error", "code", "status", "type", "message", "detail", "details", "file", "path"}  # and no more
# The marks of a line in an agent's event log.
EVENT_KEYS = {"is_error", "session_id", "tool_use_id", "tool_call_id", "tool_calls", "num_turns"}
EVENT_TYPES = re.compile(
    r"system|user|assistant|result|init|text|thinking|tool_(use|call|result)|(thread|turn|item)\.\w+"
)


def refuse_status(document: dict[str, Any], ignored: str | None = None) -> None:
    """Refuse an object that describes the run, if it reports a failure or any ending but a known success."""
    for name, value in document.items():
        key = name.lower()
        if _is_alarm(name, value):
            raise ValueError(f"the detector reports its own failure: {name}: {value}")
        if value is not None and key in GOOD_ENDINGS and key != ignored and _word(value) not in GOOD_ENDINGS[key]:
            raise ValueError(f"the detector reports its own failure, or no known success: {name} is {value}")


def _is_alarm(name: str, value: Any) -> bool:
    """Say whether a key reports a failure of the run, however it is spelled: `hasErrors`, `has-errors`."""
    key = _word(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    return bool(ALARM.fullmatch(key)) and not NO_ALARM.fullmatch(key) and _is_set(value)


def _is_set(value: Any) -> bool:
    """Say whether a value reports anything. An object of counters that are all zero does not."""
    return any(map(_is_set, value.values())) if isinstance(value, dict) else bool(value)


def refuse_failure(document: Any, ignored: str | None = None) -> None:
    """Refuse an answer that reports a failure of the run, at any depth."""
    if not isinstance(document, dict):
        return
    refuse_status(document, ignored)
    for key, part in _parts(document):
        if key in ABOUT_THE_RUN:
            refuse_failure(part)
        else:
            refuse_nested_failure(part)


def refuse_nested_failure(part: dict[str, Any]) -> None:
    """Refuse a nested object only if it plainly reports a failure, since it may be about anything."""
    for name, value in part.items():
        key = name.lower()
        alarmed = _is_alarm(name, value) and type(value) is not int
        if alarmed or (key in GOOD_ENDINGS and (value is False or FAILED.search(_word(value)))):
            raise ValueError(f"the detector reports its own failure: {name}: {value}")
    for _, inner in _parts(part):
        refuse_nested_failure(inner)


def refuse_denials(envelope: dict[str, Any]) -> None:
    if denials := envelope.get("permission_denials"):
        tools = [one.get("tool_name", one) if isinstance(one, dict) else one for one in _listed(denials)]
        names = ", ".join(dict.fromkeys(map(str, tools)))
        fix = 'allow the tools in `command`, or set "allow_denials": true'
        raise Unusable(f"the agent was denied tools, so it may not have read the code: {names}", fix)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parts(document: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object one level down that may speak of the run, with its key in lower case."""
    for name, value in document.items():
        for item in _listed(value):
            if isinstance(item, dict) and name.lower() not in NOT_OF_THE_RUN:
                yield name.lower(), item


def refuse_contradiction(document: Any) -> None:
    """Refuse an answer that has no findings and yet reports a flaw under another key."""
    for name, value in document.items() if isinstance(document, dict) else ():
        listed = isinstance(value, list) and value and re.search(r"(?i)vuln|issue|flaw|finding|result|problem", name)
        if listed or (name.lower() in ("status", "verdict") and _word(value) in FLAWED):
            raise ValueError(f"the answer has no findings, and yet reports a flaw under `{name}`")


def _word(value: Any) -> str:
    return re.sub(r"[- ]", "_", str(value).lower())


def refuse_non_finding(item: dict[str, Any]) -> None:
    """Refuse an item of the list that is an error, a whole review or an agent's event."""
    if "error" in item and item.keys() <= ERROR_KEYS:
        refuse_failure(item)
    if item.keys() <= {"type", "message"} and item.get("type") == "error":
        raise ValueError(f"the detector reports its own failure: {item.get('message')}")
    if any(isinstance(item.get(key), list) for key in ("findings", "issues", "vulnerabilities")):
        refuse_nested_failure(item)
        raise ValueError("the answer is a list of reviews, not of findings")
    kind = item.get("role") if "content" in item and "role" in item else item.get("type", item.get("event"))
    if item.keys() & EVENT_KEYS or EVENT_TYPES.fullmatch(str(kind)):
        fix = "have `command` print its final answer alone, or as one JSON object with `output_path`"
        raise Unusable("the answer is an agent's event log, not findings; have it print its final answer alone", fix)


def refuse_refusal(words: str) -> None:
    if found := REFUSAL.search(words):
        raise ValueError(f"the answer says that there was no review: {found[0]}")
