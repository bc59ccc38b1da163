import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { after, test } from "node:test";
import { open, press, sees } from "./support/browser.js";
import { startProvider } from "./support/provider.js";
import { startCasework } from "./support/server.js";

const token = `cwk_${randomUUID()}`;
const keys = `[[key]]
sha256 = "${createHash("sha256").update(token).digest("hex")}"
subject = "root"
grants = ["admin"]
`;

const client = { clientId: "console", secret: randomUUID(), audience: "casework" };
const provider = await startProvider({ ...client, person: { sub: "ines", groups: ["support"] } });
const auth = `${keys}
[[oidc]]
issuer = "${provider.url}"
audience = "${client.audience}"
group_grants = { support = ["viewer"] }
`;
const flags = [
  "--oidc-issuer",
  provider.url,
  "--oidc-client-id",
  client.clientId,
  "--oidc-client-secret",
  client.secret,
];
const casework = await startCasework({ flags, auth, token });
after(() => Promise.all([casework.stop(), provider.stop()]));

const follow = (page, name) => page.getByRole("link", { name }).click();

test("signing in at the provider leads back to the task, which is answered as that person", async (t) => {
  const task = await casework.startRefund("signed");
  const page = await open(t, `${casework.url}/tasks/${task.id}`);
  await follow(page, "Continue with single sign-on");
  await follow(page, "Allow");
  await page.getByLabel("Decision").selectOption("Reject");
  await page.getByLabel("Amount to pay").fill("0");
  await press(page, "Send answer");
  await follow(page, "signed");
  await sees(page, "ines answered Review");

  const cookies = await page.context().cookies();
  assert.deepEqual(
    cookies.map((it) => [it.name, it.httpOnly, it.sameSite]),
    [["casework-token", true, "Lax"]],
  );
  assert.equal((await page.request.get("/v1/cases/signed")).status(), 401);
  const call = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "get_case", arguments: { caseId: "signed" } },
  };
  const reply = await page.request.post("/mcp", {
    data: call,
    headers: { accept: "application/json, text/event-stream" },
  });
  assert.match(await reply.text(), /unauthenticated/);

  await page.locator(".person summary").click();
  await press(page, "Sign out");
  await page.waitForURL(/sign-in/);
  await page.goto("/cases/signed");
  await sees(page, "Continue with single sign-on");
});

test("a sign-in that was begun in another browser is refused", async (t) => {
  const [first, second] = [await open(t, casework.url), await open(t, casework.url)];
  await follow(first, "Continue with single sign-on");
  await follow(second, "Continue with single sign-on");
  await second.getByRole("link", { name: "Allow" }).waitFor();
  await second.goto(await first.getByRole("link", { name: "Allow" }).getAttribute("href"));
  await sees(second, "began in another browser");
});

test("with no provider, a person signs in with an API key", async (t) => {
  const keyed = await startCasework({ auth: keys, token });
  t.after(keyed.stop);
  const page = await open(t, `${keyed.url}/workflows`);
  await page.getByLabel("API key").fill("cwk_wrong");
  await press(page, "Sign in");
  await sees(page, "You were not signed in");
  await page.getByLabel("API key").fill(token);
  await press(page, "Sign in");
  await page.getByRole("link", { name: "Refund" }).waitFor();
  assert.equal(await page.getByText("View as…").count(), 0);
});
