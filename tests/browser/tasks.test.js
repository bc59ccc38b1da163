import assert from "node:assert/strict";
import { after, test } from "node:test";
import { open, press, sees } from "./support/browser.js";
import { startCasework } from "./support/server.js";

const casework = await startCasework();
after(casework.stop);

const pageOf = (task) => `${casework.url}/tasks/${encodeURIComponent(task.id)}`;
const dataOf = async (caseId) => (await casework.api(`/cases/${caseId}`)).context;

async function notesUnder(page, label) {
  return page.locator(`#${await page.getByLabel(label).getAttribute("aria-describedby")}`).innerText();
}

test("the inbox has the overdue task first, and only the tasks of whoever is viewing", async (t) => {
  await casework.startRefund("early", { customer: "Early" });
  await casework.startRefund("late", { customer: "Late", deadline: "2001-01-01T00:00:00Z" });
  const page = await open(t, casework.url);
  const viewAs = async (subject, groups) => {
    await page.getByText("View as…").click();
    await page.getByLabel("Subject").fill(subject);
    await page.getByLabel("Groups").fill(groups);
    await press(page, "Switch");
  };
  await viewAs("Zoë", "sales");
  await sees(page, "Nothing is waiting for you");
  await viewAs("Zoë", "sales, support");
  assert.match(await page.locator("tbody tr").first().innerText(), /Refund for Late\s+Overdue/);
  await page.goto("/cases/late");
  await sees(page, "Open task");
  assert.equal(await page.locator("#data, #graph").count(), 0);
});

test("each refusal is under its field with what was typed kept, and the corrected answer is exact", async (t) => {
  const page = await open(t, pageOf(await casework.startRefund("refused")), { javaScriptEnabled: false });
  await page.getByLabel("Amount to pay").fill("500");
  await page.getByLabel("Account").fill("the usual");
  await page.getByLabel("Urgent").check();
  await page.getByLabel("Note").fill("\nTwo\nlines");
  await press(page, "Send answer");
  await sees(page, "That was refused");
  assert.match(await notesUnder(page, "Decision"), /required/);
  assert.match(await notesUnder(page, "Amount to pay"), /More than was asked for/);
  assert.match(await notesUnder(page, "Account"), /Enter a number/);
  assert.equal(await page.getByLabel("Account").inputValue(), "the usual");

  await page.getByLabel("Decision").selectOption("Approve");
  await page.getByLabel("Amount to pay").fill("79.5");
  await page.getByLabel("Account").fill("9007199254740993");
  await page.getByLabel("Account").press("Enter");
  await sees(page, "Your answer is saved");
  const stored = await (await fetch(`${casework.url}/v1/cases/refused`)).text();
  assert.ok(
    stored.includes(String.raw`"granted":79.5,"account":9007199254740993,"urgent":true,"note":"\nTwo\nlines"`),
    stored,
  );
});

test("a proposal is filled in, and accepted with an edit", async (t) => {
  const task = await casework.startRefund("proposed");
  await casework.propose(task, { decision: "approve", granted: 80, note: "Damaged" }, "The photo shows a crack");
  const page = await open(t, pageOf(task));
  await sees(page, "The photo shows a crack");
  assert.equal(await page.getByLabel("Amount to pay").inputValue(), "80");
  await page.getByLabel("Amount to pay").fill("60");
  await press(page, "Accept proposal");
  await sees(page, "The proposal is accepted");
  const { entries } = await casework.api("/cases/proposed/history");
  assert.deepEqual(entries.at(-1).input.response, { accept: { edits: { granted: 60 } } });
  const { decision, granted, note } = await dataOf("proposed");
  assert.deepEqual([decision, granted, note], ["approve", 60, "Damaged"]);
});

test("a declined proposal leaves an empty form", async (t) => {
  const task = await casework.startRefund("declined");
  await casework.propose(task, { decision: "reject", granted: 0 });
  const page = await open(t, pageOf(task));
  await press(page, "Decline");
  await sees(page, "Send answer");
  assert.equal(await page.getByLabel("Amount to pay").inputValue(), "");
});

test("claiming and releasing keep what was typed", async (t) => {
  const page = await open(t, pageOf(await casework.startRefund("claimed")));
  await page.getByLabel("Note").fill("Half written");
  await press(page, "Claim");
  await sees(page, "admin, who has claimed it");
  await press(page, "Release");
  await sees(page, "support");
  assert.equal(await page.getByLabel("Note").inputValue(), "Half written");
});

test("a task that changes or closes while it is open says so", async (t) => {
  const page = await open(t, pageOf(await casework.startRefund("moving")));
  await page.getByLabel("Decision").selectOption("Reject");
  await page.getByLabel("Amount to pay").fill("17");
  await casework.api("/cases/moving", { data: { amount: 95 } }, { method: "PATCH" });
  await sees(page, "This task has changed");
  await press(page, "Send answer");
  await sees(page, "What you typed is kept");
  assert.equal(await page.getByLabel("Amount to pay").inputValue(), "17");
  assert.equal((await dataOf("moving")).decision, undefined);

  await casework.api("/cases/moving/cancel", { reason: "Withdrawn" });
  await sees(page, "This task is closed");
  await press(page, "Send answer");
  await sees(page, "What you had typed");
});
