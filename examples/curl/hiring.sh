#!/bin/sh
# One delegation that needs approval, in examples/orgs/hiring, with curl alone.
# It plays the worker too, so HR_assistant must have no other worker and no queued job.
set -eu
: "${DEVIR_URL:=http://127.0.0.1:8422}"
: "${REQUESTER:?set it to a token of recruitment_scheduler}"
: "${APPROVER:?set it to a token of hr_manager}"
: "${WORKER:?set it to a token of HR_assistant}"

# api TOKEN PATH [CURL ARGUMENT...]
api() {
  token=$1 path=$2
  shift 2
  curl --silent --show-error --fail-with-body --oauth2-bearer "$token" "$DEVIR_URL/v1/$path" "$@"
}

# The first id in a reply that starts with $1. With jq, that is .id or .[].id.
first_id() { grep -o "\"id\":\"${1-}[^\"]*\"" | head -n 1 | cut -d '"' -f 4; }

# Five positions need hr_manager's approval.
reply=$(api "$REQUESTER" delegations -H "Idempotency-Key: round-$$" \
  -d '{"to": "HR_assistant", "skill": "open_position", "input": {"count": 5}}') || { echo "$reply" >&2; exit 1; }
id=$(printf %s "$reply" | first_id)

# An ask's id starts with its delegation's.
ask=$(api "$APPROVER" asks | first_id "$id-")
api "$APPROVER" "asks/$ask/reply" -d '{"decision": "approve"}' >/dev/null

job=$(api "$WORKER" jobs/take -d '{"wait": "25s"}' | first_id)
api "$WORKER" "jobs/$job/result" \
  -d '{"attempt": 1, "result": {"postings": ["JOB-1", "JOB-2", "JOB-3", "JOB-4", "JOB-5"]}}' >/dev/null

api "$REQUESTER" "delegations/$id?wait=25s"
echo
