import json
import sys

asked = json.loads(sys.stdin.read().splitlines()[-1])
if "fix" in asked:
    call = "query" if "query" in asked["fix"]["message"] else "send"
    print(json.dumps({"flaw": True, "says": f"{call} gets raw input", "class": asked["classes"][0]}))
else:
    print(json.dumps({"matches": [n for n, text in enumerate(asked["findings"]) if text.startswith(asked["flaw"])]}))
