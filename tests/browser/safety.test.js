import assert from "node:assert/strict";
import { after, test } from "node:test";
import { open, press, sees } from "./support/browser.js";
import { serve, startCasework } from "./support/server.js";

const casework = await startCasework();
after(casework.stop);

test("markup in case data stays text wherever it lands, and nothing is loaded from elsewhere", async (t) => {
  const markup = `"><img src=x onerror=alert(1)><script>alert(2)</script><b id=planted>bold</b>`;
  const customer = `${markup} ![seen](${casework.url}/pixel.png) [link](javascript:alert(3))`;
  const task = await casework.startRefund(markup, { customer, [markup]: { nested: markup } });
  await casework.propose(task, { decision: "reject", granted: 0, note: `</textarea>${markup}` }, markup);
  const page = await open(t, casework.url);
  const requested = new Set();
  page.on("request", (request) => request.resourceType() === "image" && requested.add(new URL(request.url()).pathname));
  for (const path of ["/", `/tasks/${encodeURIComponent(task.id)}`, "/cases", `/cases/${encodeURIComponent(markup)}`]) {
    const policy = (await page.goto(path)).headers()["content-security-policy"];
    assert.match(policy, /default-src 'none'; script-src 'self'; style-src 'self'/);
    await sees(page, markup);
    assert.equal(
      await page.locator("#planted, main img, main script, main [style], [href^=javascript]").count(),
      0,
      path,
    );
  }
  assert.deepEqual([...requested], ["/assets/logo.svg"]);
});

test("a form that another site posts is refused", async (t) => {
  await casework.startRefund("target");
  const form = `<form method="post" action="${casework.url}/cases/target"><button name="do" value="cancel">Win</button></form>`;
  const site = await serve((_, response) => response.setHeader("content-type", "text/html").end(form));
  t.after(site.stop);
  const page = await open(t, site.url);
  await press(page, "Win");
  await sees(page, "sent from another site");
  assert.equal((await casework.api("/cases/target")).revision, 1);
});
