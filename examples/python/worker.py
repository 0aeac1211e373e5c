"""Does HR_assistant's jobs, one at a time, until it is stopped: python3 worker.py"""

from devir import Refused, call


def do(job):
    path, attempt = f"jobs/{job['id']}", {"attempt": job["attempt"]}
    if job["skill"] != "open_position":
        call(f"{path}/decline", {**attempt, "message": "I only open positions."})
        return
    postings = []
    for number in range(1, job["input"]["count"] + 1):
        # Progress renews the lease, and its reply shows a cancellation.
        if call(f"{path}/progress", {**attempt, "message": f"Posting {number}."})["state"] != "running":
            return
        postings.append(f"JOB-{number:03}")
    call(f"{path}/result", {**attempt, "result": {"postings": postings}})


while True:
    try:
        if job := call("jobs/take", {"wait": "25s"}):
            do(job)
    except Refused as refusal:
        if refusal.code != "stale_attempt":
            raise
