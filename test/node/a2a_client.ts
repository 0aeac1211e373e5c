// Drives Devir with the official JavaScript A2A client: node a2a_client.ts JSONRPC|HTTP+JSON
// HR_assistant is a2a_server.ts, and the Go test is its approver.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { CancelTaskRequest, GetTaskRequest, ListTasksRequest, SendMessageRequest, SubscribeToTaskRequest, type Task, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory, createAuthenticatingFetchWithRetry } from "@a2a-js/sdk/client";
import { TaskNotCancelableError, TaskNotFoundError } from "@a2a-js/sdk/errors";

const fetchImpl = createAuthenticatingFetchWithRetry(fetch, {
  headers: async () => ({ Authorization: `Bearer ${process.env.REQUESTER}` }),
  shouldRetryWithHeaders: async () => undefined,
});
const Transport = process.argv[2] === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
const client = await new ClientFactory({ transports: [new Transport({ fetchImpl })] }).createFromUrl(`${process.env.HTTP_URL}/agents/HR_assistant/`);

function request(part: object, skill?: string, returnImmediately = false) {
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [part], metadata: { skill } };
  return SendMessageRequest.fromJSON({ message, configuration: { returnImmediately } });
}
const send = async (...args: Parameters<typeof request>) => (await client.sendMessage(request(...args))) as Task;
const results = (task: Task) => task.artifacts.flatMap((artifact) => artifact.parts.map((part) => part.content!.value));

assert.deepEqual((await client.getAgentCard()).skills.map((skill) => skill.id), ["open_position", "query_salary"]);

// One stream lasts from the request, through the approval, to the result.
const seen = [];
for await (const { payload } of client.sendMessageStream(request({ data: { count: 5 } }, "open_position"))) {
  seen.push(payload!.$case === "artifactUpdate" ? payload!.value.artifact!.parts[0].content!.value : (payload!.value as Task).status!.state);
}
assert.equal(seen[0], TaskState.TASK_STATE_AUTH_REQUIRED);
assert.deepEqual(seen.slice(-2), [{ postings: ["JOB-1", "JOB-2", "JOB-3", "JOB-4", "JOB-5"] }, TaskState.TASK_STATE_COMPLETED]);

// Text alone names no skill, and the call blocks.
const answered = await send({ text: "Designer" });
assert.deepEqual(results(answered), ["The band of Designer"]);
assert.deepEqual(await client.getTask(GetTaskRequest.fromJSON({ id: answered.id })), answered);
await assert.rejects(client.cancelTask(CancelTaskRequest.fromJSON({ id: answered.id })), TaskNotCancelableError);
await assert.rejects(client.getTask(GetTaskRequest.fromJSON({ id: "nothing" })), TaskNotFoundError);

assert.equal((await send({ data: { title: "Designer" } }, "change_salary")).status!.state, TaskState.TASK_STATE_REJECTED);

// No review applies to this skill, so the remote agent's progress reaches a subscriber, who then cancels.
const { id } = await send({ text: "Endless" }, "query_salary", true);
let last;
for await (const { payload } of client.resubscribeTask(SubscribeToTaskRequest.fromJSON({ id }))) {
  last = (payload!.value as Task).status!;
  if (last.message?.parts[0].content!.value === "Writing.") await client.cancelTask(CancelTaskRequest.fromJSON({ id }));
}
assert.equal(last!.state, TaskState.TASK_STATE_CANCELED);

const page = await client.listTasks(ListTasksRequest.fromJSON({ pageSize: 3 }));
const rest = await client.listTasks(ListTasksRequest.fromJSON({ pageToken: page.nextPageToken }));
assert.deepEqual([page.tasks[0].id, page.tasks.length, page.totalSize, rest.tasks.length, rest.nextPageToken], [id, 3, 4, 1, ""]);
