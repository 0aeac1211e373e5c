// Drives Devir with an official TypeScript MCP client: node mcp_client.ts v1|v2 DEVIR_BINARY
// The requester calls over streamable HTTP, and the worker over stdio.
import assert from "node:assert/strict";

const [version, devir] = process.argv.slice(2);
const { HTTP_URL, NATS_URL, REQUESTER, WORKER } = process.env as Record<string, string>;
const modules =
  version === "v1"
    ? ["index", "streamableHttp", "stdio"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));

async function connect(transport: unknown) {
  const client = new sdk.Client({ name: "test", version: "1" });
  await client.connect(transport);
  return client;
}

const requester = await connect(
  new sdk.StreamableHTTPClientTransport(new URL(`${HTTP_URL}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${REQUESTER}` } } }),
);
const worker = await connect(new sdk.StdioClientTransport({ command: devir, args: ["mcp"], env: { DEVIR_URL: NATS_URL, DEVIR_TOKEN: WORKER } }));

async function call(client: typeof worker, name: string, args: object = {}) {
  const result = await client.callTool({ name, arguments: args });
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  assert.equal(Boolean(result.isError), "error" in result.structuredContent);
  return result.structuredContent;
}

const { tools } = await requester.listTools();
assert.deepEqual(tools.find((tool: { name: string }) => tool.name === "delegate").inputSchema.required, ["to", "skill"]);
const takesJobs = (list: { name: string }[]) => list.some((tool) => tool.name === "take_job");
assert.equal(takesJobs(tools), false);
assert.equal(takesJobs((await worker.listTools()).tools), true);
assert.ok((await call(requester, "list_agents")).agents.some((agent: { id: string }) => agent.id === "HR_assistant"));

const { id, state, next } = await call(requester, "delegate", { to: "HR_assistant", skill: "open_position", input: { count: 5 } });
assert.equal(state, "awaiting_approval");
assert.match(next, /waiting for hr_manager/);
assert.equal((await call(worker, "get_delegation", { id: "nothing" })).error.code, "not_found");

// The Go test approves meanwhile.
const { attempt, input } = await call(worker, "take_job", { wait: "45s" });
assert.equal(input.count, 5);
assert.equal((await call(worker, "report_progress", { id, attempt, message: "Writing." })).state, "running");
const postings = ["A", "B", "C", "D", "E"];
await call(worker, "finish_job", { id, attempt, result: { postings } });
assert.deepEqual((await call(requester, "wait_for", { id })).result, { postings });

await Promise.all([requester.close(), worker.close()]);
