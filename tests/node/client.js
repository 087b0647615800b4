// A TypeScript SDK client that the tests steer: node client.js FLAVOUR URL, with the key in GOVSITE_KEY.
// It prints its protocol revision, then answers each line of [method, params] with the SDK's result.
import { createInterface } from "node:readline";

const [flavour, url] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  flavour === "v1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const options = flavour === "v2-modern" ? { versionNegotiation: { mode: "auto" } } : {};
let hear;
const heard = new Promise((resolve) => (hear = resolve));
const listChanged = { tools: { onChanged: (error, tools) => hear({ tools }) } };
const client = new Client({ name: "govsite-tests", version: "1" }, { ...options, listChanged });
// Not the SDK's: it waits for a notice, and gives the list that the SDK then fetched.
client.changedTools = () => heard;
const headers = { Authorization: `Bearer ${process.env.GOVSITE_KEY}` };
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });

await client.connect(transport);
console.log(JSON.stringify(transport.protocolVersion));
for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  console.log(JSON.stringify(await client[method](params)));
}
await client.close();
