import json
import re
import subprocess

change = subprocess.check_output(["git", "diff", "main"], text=True)
calls = re.findall(r"(?m)^\+ +return (\w+)\(raw", change)
print(json.dumps([{"message": f"{call} gets raw input"} for call in calls]))
