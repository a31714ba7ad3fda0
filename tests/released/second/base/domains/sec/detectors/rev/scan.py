import json
import sys

text = sys.stdin.read()
found = [{"message": "a naming nit", "line": 9, "severity": "low"}]
if "raw" in text or ("everything" in text and "// b" in text):
    found.append({"message": "runQuery takes raw input", "line": 1, "severity": "high"})
print(json.dumps({"result": json.dumps(found)}))
