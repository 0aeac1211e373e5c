// HR_assistant as a server of version 0.3 of the official JavaScript A2A SDK: node a2a_v03_server.ts
// It prints its URL, and then a line for each cancellation.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { AgentCard, Part, TaskState } from "a2a-sdk-v03";
import { type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "a2a-sdk-v03/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "a2a-sdk-v03/server/express";
import express from "express";

const cancelCallbacks = new Map<string, () => void>();

function buildAnswer(input: Part): Part {
  if (input.kind === "text") return { kind: "text", text: `The band of ${input.text}` };
  const length = input.kind === "data" ? Number(input.data.count) : 0;
  return { kind: "data", data: { postings: Array.from({ length }, (_, i) => `JOB-${i + 1}`) } };
}

const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const publishStatus = (state: TaskState, text: string) =>
      bus.publish({
        kind: "status-update", taskId, contextId, final: state !== "working",
        status: { state, message: { kind: "message", messageId: `${taskId}-${state}`, role: "agent", parts: [{ kind: "text", text }] } },
      });
    bus.publish({ kind: "task", id: taskId, contextId, status: { state: "submitted" } });
    publishStatus("working", "Writing.");

    const [input] = userMessage.parts;
    if (input.kind === "text" && input.text === "Endless") {
      await new Promise<void>((resolve) => cancelCallbacks.set(taskId, resolve));
      publishStatus("canceled", "Stopped.");
      console.log("cancelled");
    } else {
      bus.publish({ kind: "artifact-update", taskId, contextId, artifact: { artifactId: "a", parts: [buildAnswer(input)] } });
      publishStatus("completed", "Done.");
    }
    bus.finished();
  },
  async cancelTask(taskId) {
    cancelCallbacks.get(taskId)?.();
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
// The card omits preferredTransport, as most 0.3 cards do.
const card: AgentCard = {
  name: "HR assistant", description: "Opens positions.", version: "1", protocolVersion: "0.3.0", url: `${url}/a2a`,
  capabilities: { streaming: true }, defaultInputModes: ["text"], defaultOutputModes: ["text"], skills: [],
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
app.use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
console.log(url);
