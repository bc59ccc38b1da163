// A small OIDC provider. It holds its client to the secret, the redirect URI and PKCE.

import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { text } from "node:stream/consumers";
import { serve } from "./server.js";

export async function startProvider({ clientId, secret, audience, person }) {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const codes = new Map();

  function accessToken() {
    const claims = { iss: provider.url, aud: audience, exp: Math.floor(Date.now() / 1000) + 600, ...person };
    const parts = [{ alg: "RS256", kid: "1" }, claims];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  }

  function redeem(form, authorization) {
    const asked = codes.get(form.get("code"));
    codes.delete(form.get("code"));
    const challenge = createHash("sha256").update(form.get("code_verifier")).digest("base64url");
    const isSound =
      authorization === `Basic ${btoa(`${clientId}:${secret}`)}` &&
      asked?.get("client_id") === clientId &&
      asked.get("code_challenge_method") === "S256" &&
      asked.get("code_challenge") === challenge &&
      asked.get("redirect_uri") === form.get("redirect_uri");
    return isSound
      ? { access_token: accessToken(), token_type: "Bearer", expires_in: 600 }
      : { error: "invalid_grant" };
  }

  const provider = await serve(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, provider.url);
    const json = (body) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
    switch (pathname) {
      case "/.well-known/openid-configuration":
        return json({
          issuer: provider.url,
          authorization_endpoint: `${provider.url}/authorize`,
          token_endpoint: `${provider.url}/token`,
          jwks_uri: `${provider.url}/keys`,
        });
      case "/keys":
        return json({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "1", alg: "RS256" }] });
      case "/authorize": {
        const code = randomUUID();
        codes.set(code, searchParams);
        const back = `${searchParams.get("redirect_uri")}?code=${code}&state=${searchParams.get("state")}`;
        return response.setHeader("content-type", "text/html").end(`<a href="${back}">Allow</a>`);
      }
      case "/token":
        return json(redeem(new URLSearchParams(await text(request)), request.headers.authorization));
      default:
        return response.writeHead(404).end();
    }
  });
  return provider;
}
