// Uses governed tools with an official TypeScript MCP client: node mcp_proxy_client.ts write|compare v1|v2
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";

const [mode, version] = process.argv.slice(2);
const { MCP_URL, TOKEN, NATS_URL, DEVIR, SERVER, FILE } = process.env as Record<string, string>;
const modules =
  version === "v1"
    ? ["index", "streamableHttp", "stdio"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));

async function connectClient(transport: unknown) {
  const client = new sdk.Client({ name: "test", version: "1" });
  await client.connect(transport);
  return client;
}

const overHTTP = await connectClient(new sdk.StreamableHTTPClientTransport(new URL(MCP_URL), { requestInit: { headers: { Authorization: `Bearer ${TOKEN}` } } }));

// Gives up on a call that waits for a person, and repeats it once the Go test has restarted Devir, approved it and created FILE.done.
async function writeFile() {
  const call = { name: "write_file", arguments: { path: FILE, content: "Merhaba\n" } };
  const abort = new AbortController();
  let progress = "";
  const onprogress = ({ message }: { message: string }) => {
    progress = message;
    if (message.includes("awaiting_approval")) abort.abort();
  };
  const callTool = (params: object, options?: object) => (version === "v1" ? overHTTP.callTool(params, undefined, options) : overHTTP.callTool(params, options));
  await assert.rejects(callTool(call, { signal: abort.signal, onprogress }));
  assert.match(progress, /owner/);
  assert.equal(existsSync(FILE), false);
  console.log("waiting");

  const deadline = Date.now() + 180_000;
  while (!existsSync(`${FILE}.done`) && Date.now() < deadline) await new Promise((resolve) => setTimeout(resolve, 20));
  const result = await callTool({ name: "write_file", arguments: { content: "Merhaba\n", path: FILE } });
  assert.deepEqual(result.content, [{ type: "text", text: `Successfully wrote to ${FILE}` }]);
  assert.equal(readFileSync(FILE, "utf8"), "Merhaba\n");
  assert.equal((await callTool({ name: "read_text_file", arguments: { path: FILE } })).content[0].text, "Merhaba\n");
}

async function compareResults() {
  const direct = await connectClient(new sdk.StdioClientTransport({ command: "node", args: [SERVER], stderr: "ignore" }));
  const env = { DEVIR_URL: NATS_URL, DEVIR_TOKEN: TOKEN };
  const overStdio = await connectClient(new sdk.StdioClientTransport({ command: DEVIR, args: ["mcp", "--agent", "upstream"], env }));
  const calls: [string, object][] = [
    ["echo", { message: 'Ünïcode <b> "quoted" 🙂' }],
    ["get-sum", { a: -1.5, b: 1e21 }],
    ["get-tiny-image", {}],
    ["get-annotated-message", { messageType: "error", includeImage: true }],
    ["get-structured-content", { location: "Chicago" }],
    ["get-resource-links", { count: 2 }],
  ];
  const listNames = async (client: typeof direct) => (await client.listTools()).tools.map((tool: { name: string }) => tool.name).sort();
  for (const governed of [overHTTP, overStdio]) {
    assert.deepEqual(await listNames(governed), await listNames(direct));
    for (const [name, args] of calls) {
      assert.deepEqual(await governed.callTool({ name, arguments: args }), await direct.callTool({ name, arguments: args }), name);
    }
  }
  await Promise.all([direct.close(), overStdio.close()]);
}

await (mode === "write" ? writeFile() : compareResults());
await overHTTP.close();
