// An OpenID provider for the tests, on oidc-provider. Each start makes a new signing key.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const { issuer, pem, clients, groups, tokenSeconds } = JSON.parse(process.argv[2]);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients,
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  claims: { openid: ["sub"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: groups[sub] }) }),
  extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
  renderError: (context, error) => (context.body = JSON.stringify(error)),
  features: {
    // Its own pages would load fonts from elsewhere.
    devInteractions: { enabled: false },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_, resource) => ({
        scope: "read",
        audience: resource.replace("urn:", ""),
        accessTokenFormat: "jwt",
        accessTokenTTL: tokenSeconds,
      }),
    },
  },
});

// Whoever gives a name is that person, and agrees to all. Without a name, they decline.
async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html; charset=utf-8");
    return response.end('<form method="post"><label>Name <input name="name"></label></form>');
  }
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("name");
  if (!accountId) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) {
    grant.addResourceScope(params.resource, "read");
  }
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const pages = {
  interaction: interact,
  done: (_, response) => response.end("done"),
};
const rest = provider.callback();
const identity = readFileSync(pem);
const { hostname, port } = new URL(issuer);
createServer({ key: identity, cert: identity }, (request, response) =>
  (pages[request.url.split(/[/?]/)[1]] ?? rest)(request, response),
).listen(port, hostname);
