// Drives Devir with version 0.3 of the official JavaScript A2A client: node a2a_v03_client.ts
// HR_assistant is a2a_server.ts, and the Go test is its approver.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { MessageSendParams, Part, Task } from "a2a-sdk-v03";
import { A2AClient, ClientFactory, JsonRpcTransportFactory, TaskNotCancelableError, TaskNotFoundError } from "a2a-sdk-v03/client";

const fetchImpl: typeof fetch = (url, init) => {
  const headers = new Headers(init?.headers);
  headers.set("Authorization", `Bearer ${process.env.REQUESTER}`);
  return fetch(url, { ...init, headers });
};
const agentURL = `${process.env.HTTP_URL}/agents/HR_assistant/`;
const client = await new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(agentURL);

function buildRequest(part: Part, skill?: string): MessageSendParams {
  return { message: { kind: "message", messageId: randomUUID(), role: "user", parts: [part], metadata: { skill } } };
}
const sendMessage = async (request: MessageSendParams) => (await client.sendMessage(request)) as Task;

assert.deepEqual((await client.getAgentCard()).skills.map((skill) => skill.id), ["open_position", "query_salary"]);

// One stream lasts from the request, through the approval, to the result.
const events = await Array.fromAsync(client.sendMessageStream(buildRequest({ kind: "data", data: { count: 5 } }, "open_position")));
assert.partialDeepStrictEqual(events[0], { kind: "task", status: { state: "auth-required" } });
const result = { postings: ["JOB-1", "JOB-2", "JOB-3", "JOB-4", "JOB-5"] };
const parts = [{ kind: "data", data: result }, { kind: "text", text: JSON.stringify(result) }];
assert.partialDeepStrictEqual(events.at(-2), { kind: "artifact-update", artifact: { parts } });
assert.partialDeepStrictEqual(events.at(-1), { kind: "status-update", final: true, status: { state: "completed" } });

// A2AClient sends no `blocking`, and expects the call to block. It reads the card at its older path here.
const request = buildRequest({ kind: "text", text: "Designer" });
const directClient = await A2AClient.fromCardUrl(`${agentURL}.well-known/agent.json`, { fetchImpl });
const { result: answered } = (await directClient.sendMessage(request)) as { result: Task };
assert.partialDeepStrictEqual(answered.artifacts, [{ parts: [{ kind: "text", text: "The band of Designer" }] }]);
assert.equal((await sendMessage(request)).id, answered.id);
assert.deepEqual(await client.getTask({ id: answered.id }), answered);
await assert.rejects(client.cancelTask({ id: answered.id }), TaskNotCancelableError);
await assert.rejects(client.getTask({ id: "nothing" }), TaskNotFoundError);

assert.equal((await sendMessage(buildRequest({ kind: "data", data: { title: "Designer" } }, "change_salary"))).status.state, "rejected");

// The remote agent's progress reaches a subscriber, who then cancels.
const { id } = await sendMessage({ ...buildRequest({ kind: "text", text: "Endless" }, "query_salary"), configuration: { blocking: false } });
let status;
for await (const event of client.resubscribeTask({ id })) {
  status = (event as Task).status;
  const part = status.message?.parts[0];
  if (part?.kind === "text" && part.text === "Writing.") await client.cancelTask({ id });
}
assert.equal(status!.state, "canceled");
