// HR_assistant as a server of the official JavaScript A2A SDK: node a2a_server.ts JSONRPC|HTTP+JSON
// It prints its URL, and then a line for each cancellation.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const binding = process.argv[2];
const cancels = new Map<string, () => void>();

const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const say = (state: string, text: string) => {
      const message = { messageId: `${taskId}-${state}`, role: "ROLE_AGENT", parts: [{ text }] };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state, message } })));
    };
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } })));
    say("TASK_STATE_WORKING", "Writing.");

    const { $case, value } = userMessage.parts[0].content!;
    if (value === "Endless") {
      await new Promise<void>((resolve) => cancels.set(taskId, resolve));
      say("TASK_STATE_CANCELED", "Stopped.");
      console.log("cancelled");
    } else {
      const postings = Array.from({ length: value.count }, (_, i) => `JOB-${i + 1}`);
      const part = $case === "text" ? { text: `The band of ${value}` } : { data: { postings } };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact: { artifactId: "a", parts: [part] } })));
      say("TASK_STATE_COMPLETED", "Done.");
    }
    bus.finished();
  },
  async cancelTask(taskId) {
    cancels.get(taskId)?.();
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const card = AgentCard.fromJSON({
  name: "HR assistant",
  version: "1",
  capabilities: { streaming: true },
  supportedInterfaces: [{ url: `${url}/a2a`, protocolBinding: binding, protocolVersion: "1.0" }],
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
app.use("/a2a", (binding === "JSONRPC" ? jsonRpcHandler : restHandler)({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
console.log(url);
