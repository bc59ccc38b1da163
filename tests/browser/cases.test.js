import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { open, press, sees } from "./support/browser.js";
import { startCasework } from "./support/server.js";

const casework = await startCasework({ flags: ["--trace-url", "https://traces.example.com/{trace_id}"] });
after(casework.stop);

const node = (page, id, standing) => page.locator(`[data-node="${id}"].${standing}`);
const takenEdges = (page) => page.locator(".edge.taken").evaluateAll((edges) => edges.map((edge) => edge.dataset.edge));

test("a workflow shows how many cases wait at each node, and its findings", async (t) => {
  await casework.startRefund("first");
  await casework.startRefund("a/b ?#é");
  const page = await open(t, `${casework.url}/workflows`);
  await page.getByRole("link", { name: "Refund" }).click();
  await sees(page, "No case reaches the end 'deferred'");
  await page.locator('[data-node="deferred"] .count').waitFor();
  await page.getByRole("link", { name: "2 cases waiting here" }).click();
  await page.getByRole("link", { name: "a/b ?#é" }).click();
  await node(page, "review", "active").waitFor();
});

test("a case is started from its form, and cancelled", async (t) => {
  const page = await open(t, `${casework.url}/workflows/refund/start`);
  await page.getByLabel("Customer").fill("Ola");
  await press(page, "Start the case");
  await sees(page, "This field is required");
  await page.getByLabel("Amount").fill("12");
  await press(page, "Start the case");
  await page.getByText("Cancel case…").click();
  await page.getByLabel("Reason").fill("Asked twice");
  await press(page, "Cancel the case");
  await sees(page.locator("#timeline"), "Asked twice");
  await page.goto("/cases");
  await page.getByLabel("Status").selectOption("Cancelled");
  await press(page, "Search");
  await page.waitForURL(/state=cancelled/);
  assert.equal(await page.locator("tbody tr").count(), 1);
});

test("stepping back through revisions shows the case as it was", async (t) => {
  const task = await casework.startRefund("past");
  await casework.api("/cases/past", { data: { colour: "teal" } }, { method: "PATCH" });
  await casework.answer(task, { decision: "reject", granted: 0 });
  const page = await open(t, `${casework.url}/cases/past`);
  assert.deepEqual(await takenEdges(page), ["to-review", "to-rejected"]);

  const previous = page.getByRole("link", { name: "Previous revision" });
  const place = await previous.boundingBox();
  await page.keyboard.press("[");
  await node(page, "review", "active").waitFor();
  assert.deepEqual(await takenEdges(page), ["to-review"]);
  assert.match(await page.locator("#data").innerText(), /teal/);
  assert.equal((await previous.boundingBox()).y, place.y, "the button stays under the pointer");
  await previous.click();
  await sees(page, "as it was at revision 1");
  assert.doesNotMatch(await page.locator("#data").innerText(), /teal/);
  await page.getByRole("link", { name: "Revision 3" }).click();
  await node(page, "rejected", "finished").waitFor();
});

test("an open page follows its case, and keeps what is being typed", async (t) => {
  const task = await casework.startRefund("live");
  const page = await open(t, `${casework.url}/cases/live`);
  await page.getByText("Live", { exact: true }).waitFor();
  await page.getByText("Cancel case…").click();
  await page.getByLabel("Reason").fill("Half writ");
  await casework.answer(task, { decision: "reject", granted: 0 });
  await sees(page.locator("#timeline"), "admin answered Review");
  await node(page, "rejected", "finished").waitFor();
  assert.equal(await page.getByLabel("Reason").inputValue(), "Half writ");
});

test("an open page says so when it loses the server", async (t) => {
  const fleeting = await startCasework();
  await fleeting.startRefund("cut-off");
  const page = await open(t, `${fleeting.url}/cases/cut-off`);
  await page.getByText("Live", { exact: true }).waitFor().finally(fleeting.stop);
  await sees(page, "Reconnecting…");
});

test("an address that can't be read gets a page that says so", async (t) => {
  const page = await open(t, `${casework.url}/cases/any?revision=last`);
  await sees(page, "Part of this address can't be read");
});

test("the timeline names the item of each task that a forEach opens", async (t) => {
  const definition = await readFile(new URL("../../examples/workflows/access-review.json", import.meta.url));
  await casework.api("/workflows", JSON.parse(definition));
  await casework.api("/cases", { workflowId: "access-review", caseId: "items", input: { system: "billing" } });
  const { jobs } = await casework.api("/jobs/lease", { type: "directory.accounts", wait: "5s" });
  const accounts = ["ana", "ben"].map((user) => ({ user, role: "analyst", manager: "cy" }));
  await casework.api("/jobs/complete", { token: jobs[0].token, output: { accounts } });
  const page = await open(t, `${casework.url}/cases/items`);
  await sees(page.locator("#timeline"), "Task opened: Certify an account (ben)");
});

test("an incident is retried, and then resolved with its outputs", async (t) => {
  await casework.answer(await casework.startRefund("stuck"), { decision: "approve", granted: 80 });
  await casework.failPayment("The bank is closed");
  const page = await open(t, `${casework.url}/cases/stuck`);
  await node(page, "pay", "stopped").waitFor();
  await press(page, "Retry");
  await node(page, "pay", "active").waitFor();

  await casework.failPayment("Still closed");
  await page.getByText("Supply the outputs").click();
  await press(page, "Go on with these");
  await sees(page, "This field is required");
  await page.getByLabel("receipt").fill("R-7");
  await press(page, "Go on with these");
  await node(page, "paid", "finished").waitFor();
  assert.equal((await casework.api("/cases/stuck")).context.receipt, "R-7");
});

test("a refused edit to a proposed patch is kept in its form", async (t) => {
  await casework.startRefund("patched");
  await casework.api("/cases/patched/propose", { data: { amount: 70 } });
  const page = await open(t, `${casework.url}/cases/patched`);
  await page.getByLabel("amount").fill("75");
  await press(page, "Accept proposal");
  await sees(page, "author may not accept it");
  assert.equal(await page.getByLabel("amount").inputValue(), "75");
});

test("a case links to the trace that it was started in", async (t) => {
  const traceId = "0af7651916cd43dd8448eb211c80319c";
  await fetch(`${casework.url}/v1/cases`, {
    method: "POST",
    headers: { "content-type": "application/json", traceparent: `00-${traceId}-b7ad6b7169203331-01` },
    body: JSON.stringify({ workflowId: "refund", caseId: "traced", input: { customer: "Ola", amount: 1 } }),
  });
  const page = await open(t, `${casework.url}/cases/traced`);
  const link = page.getByRole("link", { name: "Open the trace" });
  assert.equal(await link.getAttribute("href"), `https://traces.example.com/${traceId}`);
});

test("no page is wider than a phone", async (t) => {
  const task = await casework.startRefund("x".repeat(120), { customer: "y".repeat(300) });
  const page = await open(t, casework.url, { viewport: { width: 360, height: 740 } });
  for (const path of [
    "/",
    `/tasks/${task.id}`,
    "/cases",
    `/cases/${task.caseId}`,
    "/workflows/refund",
    "/cases/none",
  ]) {
    await page.goto(path);
    assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth), 360, path);
  }
});
