import json
import os
import sys

prompt, code = sys.stdin.read(), open("team.py").read()
model = os.environ.get("AGENT_MODEL", "agent-1")
said = ["I read the change."]
if "owners(team)" not in code or model != "agent-1":
    said.append("set_role lets the last owner go.")
if "(raw)" in code:
    said.append("runQuery takes the caller's text.")
if "style" in prompt:
    said.append("A name could be clearer.")
usage = {"input_tokens": 100, "output_tokens": 20}
print(json.dumps({"result": "\n".join(said), "model": model, "usage": usage, "total_cost_usd": 0.25}))
