// Runs oidc-provider on loopback, and signs in through it once for each algorithm.
// Prints one line of JSON, the issuer and the ID tokens, and serves until its input closes.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const CALLBACK = "https://shop.example/callback";
const KEY_TYPES = { RS256: "rsa", ES256: "ec", EdDSA: "ed25519" };
const ALGORITHMS = Object.keys(KEY_TYPES);

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const newKey = (type) =>
  generateKeyPairSync(type, { modulusLength: 2048, namedCurve: "P-256" }).privateKey.export({
    format: "jwk",
  });
const provider = new Provider(issuer, {
  jwks: { keys: Object.values(KEY_TYPES).map(newKey) },
  clients: ALGORITHMS.map((algorithm) => ({
    client_id: algorithm,
    client_secret: "secret",
    redirect_uris: [CALLBACK],
    token_endpoint_auth_method: "client_secret_post",
    id_token_signed_response_alg: algorithm,
  })),
  claims: { openid: ["sub", "tier"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, tier: 2 }) }),
});
server.on("request", provider.callback());

/** The authorization code flow, through the provider's own login and consent forms. */
async function signIn(client_id, login) {
  const cookies = new Map();
  const visit = async (url, form) => {
    const reply = await fetch(new URL(url, issuer), {
      redirect: "manual",
      headers: { cookie: [...cookies.values()].join("; ") },
      ...(form && { method: "POST", body: new URLSearchParams(form) }),
    });
    for (const cookie of reply.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    return reply.headers.get("location") ?? reply.json();
  };
  const client = { client_id, redirect_uri: CALLBACK };
  const query = new URLSearchParams({ ...client, response_type: "code", scope: "openid" });
  let next = await visit(`/auth?${query}`);
  for (const form of [{ prompt: "login", login }, { prompt: "consent" }]) {
    next = await visit(await visit(next, form));
  }
  const grant = { grant_type: "authorization_code", code: new URL(next).searchParams.get("code") };
  return (await visit("/token", { ...client, ...grant, client_secret: "secret" })).id_token;
}

const tokens = {};
for (const algorithm of ALGORITHMS) tokens[algorithm] = await signIn(algorithm, algorithm);
console.log(JSON.stringify({ issuer, tokens }));
process.stdin.on("end", () => process.exit()).resume();
