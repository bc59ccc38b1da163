// A `casework dev` of its own for each test file, and its REST API.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Serves a handler on a free loopback port. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

/** Starts Casework with the test workflow published. `auth` is the text of an auth file, and `token` an admin's key. */
export async function startCasework({ flags = [], auth, token } = {}) {
  assert.ok(process.env.CASEWORK_BIN, "set CASEWORK_BIN to the path of the casework binary");
  const folder = await mkdtemp(join(tmpdir(), "casework-browser-"));
  const { url, stop: freePort } = await serve();
  await freePort();
  const args = ["dev", "--data", folder, "--listen", new URL(url).host, "--public-url", url, ...flags];
  if (auth) {
    await writeFile(join(folder, "auth.toml"), auth);
    args.push("--auth", join(folder, "auth.toml"));
  }
  const child = spawn(process.env.CASEWORK_BIN, args, { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const exited = once(child, "exit");
  process.on("exit", () => child.kill("SIGKILL"));
  for (let tries = 0; !(await fetch(`${url}/readyz`).catch(() => null))?.ok; tries++) {
    assert.ok(child.exitCode === null && tries < 600, `casework did not start: ${log}`);
    await sleep(100);
  }

  /** A GET, or with a body a POST. `as` names who calls, where there is no authentication. */
  async function api(path, body, { as, method = body ? "POST" : "GET" } = {}) {
    const caller = { ...(token && { authorization: `Bearer ${token}` }), ...(as && { "casework-as": as }) };
    const reply = await fetch(`${url}/v1${path}`, {
      method,
      headers: { "content-type": "application/json", ...caller },
      body: body && JSON.stringify(body),
    });
    const text = await reply.text();
    assert.ok(reply.ok, `${path}: ${text}`);
    return JSON.parse(text);
  }

  /** Starts a refund, and gives its open task. */
  async function startRefund(caseId, input = {}) {
    await api("/cases", { workflowId: "refund", caseId, input: { customer: "Mina", amount: 80, ...input } });
    return (await api(`/tasks?caseId=${encodeURIComponent(caseId)}`)).tasks[0];
  }

  const answer = (task, values) => api(`/tasks/${encodeURIComponent(task.id)}/answer`, { etag: task.etag, values });

  const propose = (task, values, note) =>
    api(`/tasks/${encodeURIComponent(task.id)}/propose`, { etag: task.etag, values, note }, { as: "bot:support" });

  /** Fails the one payment that is waiting, which raises an incident. */
  async function failPayment(error) {
    const { jobs } = await api("/jobs/lease", { type: "refund.pay", wait: "5s" });
    await api("/jobs/fail", { token: jobs[0].token, error });
  }

  async function stop() {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  }

  await api("/workflows", JSON.parse(await readFile(new URL("refund.json", import.meta.url))));
  return { url, api, startRefund, answer, propose, failPayment, stop };
}
