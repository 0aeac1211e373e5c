// An HTTP service that does the work of HR_assistant, and refuses every request that Devir has not cleared.
//
//   npm install && node service.ts
//
// In org.yaml, give HR_assistant `http: {url: "http://127.0.0.1:8500"}`.
import { hash } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { createRemoteJWKSet, jwtVerify, type JWTPayload } from "jose";

const devirURL = process.env.DEVIR_URL ?? "http://127.0.0.1:8422";
const keySet = createRemoteJWKSet(new URL("/.well-known/jwks.json", devirURL));

// Results by delegation and input. A real service stores them with its work, in one transaction.
const results = new Map<string, { postings: string[] }>();
let postingCount = 0;

// Returns the claims of the request's clearance. Throws unless Devir signed exactly this request, for this agent.
async function verifyClearance(request: IncomingMessage): Promise<{ claims: JWTPayload; body: Buffer }> {
  const { payload: claims } = await jwtVerify(String(request.headers["devir-clearance"]), keySet, {
    algorithms: ["ES256"],
    issuer: "devir",
    audience: "HR_assistant",
    requiredClaims: ["exp", "delegation"],
    clockTolerance: 5,
  });
  const body = await buffer(request);
  if (claims.method !== request.method || claims.path !== request.url || claims.body_sha256 !== hash("sha256", body)) {
    throw new Error("the clearance is for another request");
  }
  return { claims, body };
}

// Returns the status and the body of the response.
async function handleRequest(request: IncomingMessage): Promise<[number, object]> {
  let claims, body;
  try {
    ({ claims, body } = await verifyClearance(request));
  } catch (error) {
    return [403, { error: `not cleared by Devir: ${(error as Error).message}` }];
  }
  if (claims.skill !== "open_position") {
    return [404, { error: `no skill ${claims.skill}` }];
  }
  // The key comes from signed claims, so neither a retry nor a replayed request opens positions twice.
  const key = `${claims.delegation} ${claims.input_sha256}`;
  if (!results.has(key)) {
    const { count } = JSON.parse(body.toString());
    results.set(key, { postings: Array.from({ length: count }, () => `JOB-${++postingCount}`) });
    console.log(`opened ${count} for ${claims.originator}, approved by ${JSON.stringify(claims.approvers)}`);
  }
  return [200, results.get(key)!];
}

const server = createServer(async (request, response) => {
  const [status, reply] = await handleRequest(request);
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(reply));
});
server.listen(Number(process.env.PORT ?? 8500), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
