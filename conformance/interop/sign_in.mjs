// Checks the console's flow, and which of a real provider's tokens are refused. Usage: sign_in.mjs ISSUER OTHER-ISSUER
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";

const [issuer, otherIssuer] = process.argv.slice(2);
const { QILBEE_URL } = process.env;

/** @param {string} at @param {Record<string, string>} form */
async function tokens(at, form) {
  const response = await fetch(`${at}/token`, { method: "POST", body: new URLSearchParams(form) });
  assert.equal(response.status, 200, await response.clone().text());
  return response.json();
}

/** @param {string} at @param {string} client_id @param {string} resource */
async function accessToken(at, client_id, resource) {
  const form = { grant_type: "client_credentials", client_id, client_secret: "secret", resource };
  return (await tokens(at, form)).access_token;
}

/** Asks both the API and MCP. @param {string} token @param {number} status @param {RegExp} why */
async function refused(token, status, why) {
  for (const path of ["/v1/me", "/v1/scopes/default/mcp"]) {
    const response = await fetch(QILBEE_URL + path, { headers: { Authorization: `Bearer ${token}` } });
    assert.equal(response.status, status);
    assert.match((await response.json()).detail, why);
  }
}

/**
 * Follows redirects and fills in the provider's forms, up to another page or to a URL that starts with `until`.
 * @param {string} url @param {string} login @param {string} [until]
 */
async function browse(url, login, until) {
  const cookies = new Map();
  for (let body; !(until && url.startsWith(until)); ) {
    const headers = { Cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const page = await response.text();
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    if (!prompt && !response.headers.has("Location")) return page;
    body = prompt && new URLSearchParams({ prompt, login, password: "any" });
    url = new URL(response.headers.get("Location") ?? url, url).href;
  }
  return url;
}

/** @param {string} client_id */
async function idToken(client_id) {
  const code_verifier = "v".repeat(43);
  const client = { client_id, redirect_uri: `${QILBEE_URL}/sign-in/callback` };
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const query = { ...client, response_type: "code", scope: "openid", code_challenge, code_challenge_method: "S256" };
  const back = await browse(`${issuer}/auth?${new URLSearchParams(query)}`, "ada", client.redirect_uri);
  const code = new URL(back).searchParams.get("code");
  return (await tokens(issuer, { ...client, grant_type: "authorization_code", code, code_verifier })).id_token;
}

const brief = await accessToken(issuer, "brief", QILBEE_URL);
const expired = setTimeout(1000);

// This provider gives an email only as user info, and verifies only Ada's.
assert.match(await browse(`${QILBEE_URL}/sign-in/start`, "ada"), />ada@team\.example</);
assert.match(await browse(`${QILBEE_URL}/sign-in/start`, "eve"), /You have no access/);

await refused(await accessToken(issuer, "agent", "https://other.example"), 401, /audience is not/);
await refused(await accessToken(otherIssuer, "agent", QILBEE_URL), 401, /issuer is not/);
await refused(await accessToken(issuer, "stranger", QILBEE_URL), 403, /no rule/);
await refused(await idToken("console"), 401, /ID token/);
await refused(await idToken("qilbee-api"), 401, /ID token/);
await expired;
await refused(brief, 401, /has expired/);
