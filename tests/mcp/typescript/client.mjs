// The official TypeScript client, driven by lines of JSON: `node client.mjs URL`.
// It prints { authorize } and reads { code }. Then it answers each { method, params } with { result, requests }.

import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const print = (value) => console.log(JSON.stringify(value));

const redirectUrl = "http://127.0.0.1/callback";
const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  redirectToAuthorization: (url) => print({ authorize: url.href }),
};

const requests = [];
async function notingFetch(url, options) {
  const response = await fetch(url, options);
  requests.push(`${options?.method ?? "GET"} ${new URL(url).pathname} ${response.status}`);
  return response;
}

const newTransport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider, fetch: notingFetch });
const client = new Client({ name: "test", version: "1" });
const first = newTransport();
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
await first.finishAuth(JSON.parse((await lines.next()).value).code);
await client.connect(newTransport());

for await (const line of lines) {
  const { method, params } = JSON.parse(line);
  const result = await client[method](params);
  print({ result, requests: requests.splice(0) });
}
await client.close();
