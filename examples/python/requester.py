"""Asks HR_assistant to open COUNT positions, as recruitment_scheduler: python3 requester.py COUNT"""

import sys

from devir import call

request = {"to": "HR_assistant", "skill": "open_position", "input": {"count": int(sys.argv[1])}}
delegation = call("delegations", request)
while "closed" not in delegation:
    print("waiting for", delegation["waiting"]["for"], file=sys.stderr)
    delegation = call(f"delegations/{delegation['id']}?wait=25s")

if delegation["state"] != "completed":
    sys.exit(f"{delegation['state']}: {delegation['reason']['message']}")
print(*delegation["result"]["postings"])
