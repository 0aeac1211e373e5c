// HR_assistant in TypeScript, with no dependencies: it takes jobs, and makes a child request to db_agent for each.
// Set DEVIR_TOKEN to its token, then, with Node.js 26: node agent.ts
import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";

const url = process.env.DEVIR_URL ?? "http://127.0.0.1:8422";

interface Delegation {
  id: string;
  state: string;
  skill: string;
  attempt: number;
  closed?: string;
  input: { count: number };
  reason?: { code: string; message: string };
}

/** GETs a path, or POSTs a body to it. Retries share one key, so nothing is done twice. */
async function call<Reply = Delegation>(path: string, body?: object): Promise<Reply> {
  const request = {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { Authorization: `Bearer ${process.env.DEVIR_TOKEN}`, "Idempotency-Key": randomUUID() },
  };
  for (let tries = 0; tries < 30; tries++) {
    const reply = await fetch(`${url}/v1/${path}`, request).catch(() => undefined);
    if (reply?.ok) return (await reply.json()) as Reply;
    if (reply && reply.status !== 429 && reply.status < 500) throw new Error(await reply.text());
    await pause(1000);
  }
  throw new Error(`Devir is unreachable at ${url}: set DEVIR_URL to its HTTP address`);
}

async function work(job: Delegation): Promise<Delegation> {
  const tell = (what: string, more: object) => call(`jobs/${job.id}/${what}`, { attempt: job.attempt, ...more });
  if (job.skill !== "open_position") return tell("decline", { message: "I only open positions." });

  // Naming the job as parent records the chain, and lets a cancellation reach the child.
  const input = { question: "Which positions are already open?" };
  let part = await call("delegations", { to: "db_agent", skill: "query_database", input, parent: job.id });
  while (!part.closed) {
    // Progress renews the lease, and its reply shows a cancellation.
    const now = await tell("progress", { message: "Waiting for db_agent." });
    if (now.state !== "running") return now;
    part = await call(`delegations/${part.id}?wait=10s`);
  }
  if (part.state !== "completed") return tell("fail", { message: part.reason?.message });
  return tell("result", { result: { postings: Array.from({ length: job.input.count }, (_, i) => `JOB-${i + 1}`) } });
}

async function main() {
  for (;;) {
    const job = await call<Delegation | Record<string, never>>("jobs/take", { wait: "25s" });
    if (job.id) await work(job as Delegation).then((d) => console.log(d.id, d.state), console.error);
  }
}

void main();
