import json
import sys

asked = json.loads(sys.stdin.read().strip().splitlines()[-1])
if "review" in asked:
    quotes = asked["review"].splitlines()[1:]
    print(json.dumps({"finished": True, "findings": [{"quote": q, "file": "team.py", "line": 2} for q in quotes]}))
else:
    matches = [n for n, text in enumerate(asked["findings"]) if text == asked["flaw"] or "last owner go" in text]
    print(json.dumps({"matches": matches, "why": "It names the last owner." if matches else "It is another matter."}))
