// Runs two OpenID Connect providers with one signing key, and prints their issuers on one line.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const machine = { client_secret: "secret", grant_types: ["client_credentials"], response_types: [] };
// A native client may use any port of its redirect URI.
const browser = {
  application_type: "native",
  token_endpoint_auth_method: "none",
  redirect_uris: ["http://127.0.0.1/sign-in/callback"],
};
const settings = {
  jwks: { keys: [key] },
  clients: [
    ...["agent", "brief", "stranger"].map((id) => ({ client_id: id, ...machine })),
    // The second has the API's audience for its ID, so its ID tokens are addressed to the API.
    ...["console", "qilbee-api"].map((id) => ({ client_id: id, ...browser })),
  ],
  claims: { email: ["email", "email_verified"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@team.example`, email_verified: sub === "ada" }),
  }),
  extraTokenClaims: (_, token) => ({ groups: token.clientId === "stranger" ? [] : ["agents"] }),
  ttl: { ClientCredentials: (_, __, client) => (client.clientId === "brief" ? 1 : 600) },
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ audience, scope: "tools", accessTokenFormat: "jwt" }),
    },
  },
};

async function start() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  server.on("request", new Provider(issuer, settings).callback());
  return issuer;
}

console.log("issuers", await start(), await start());
