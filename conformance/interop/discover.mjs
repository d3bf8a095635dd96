// Has the official TypeScript client find the provider from a 401 and the metadata, and prints the token that it got.
// Usage: discover.mjs ISSUER
import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { QILBEE_URL, QILBEE_SCOPE } = process.env;
// The client sends its secret to no other issuer than this.
const expectedIssuer = process.argv[2];
const authProvider = new ClientCredentialsProvider({ clientId: "agent", clientSecret: "secret", expectedIssuer });
const client = new Client({ name: "interop", version: "1" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(`${QILBEE_URL}/v1/scopes/${QILBEE_SCOPE}/mcp`), { authProvider }),
);
await client.listTools();
await client.close();
console.log((await authProvider.tokens()).access_token);
