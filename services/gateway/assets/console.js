// Every page works without this script. It keeps a page up to date, and adds a few conveniences.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const live = document.querySelector("[data-stream]");

function showLocalTimes(root) {
  for (const time of all("time", root)) time.title = new Date(time.dateTime).toString();
}

/** Puts a fresh copy of a part of the page in its place, as the reader had arranged it. */
function replace(part, fresh) {
  if (part.querySelector("form[data-edited]")) return;
  const focusable = "a[href], button, input, summary, [tabindex]";
  const focused = document.activeElement;
  const scrolled = all(".canvas", part).map(({ id, scrollLeft, scrollTop }) => [id, scrollLeft, scrollTop]);
  for (const { id, open } of all("details[id]", part)) fresh.querySelector(`#${id}`)?.toggleAttribute("open", open);
  for (const { id, checked } of all(".zoom input", part)) fresh.querySelector(`#${id}`).checked = checked;
  showLocalTimes(fresh);
  const hadFocus = part.contains(focused);
  part.replaceWith(fresh);
  for (const [id, left, top] of scrolled) document.getElementById(id).scrollTo(left, top);
  if (hadFocus) {
    const signature = (it) => [it.id, it.href, it.textContent].join();
    all(focusable, fresh)
      .find((it) => signature(it) === signature(focused))
      ?.focus({ preventScroll: true });
  }
}

let renewal = Promise.resolve();
let isQueued = false;

/** Fetches the page again and takes its live parts. A burst of calls makes one fetch. */
function renew() {
  if (isQueued) return;
  isQueued = true;
  renewal = renewal.then(async () => {
    isQueued = false;
    try {
      const reply = await fetch(live?.dataset.source ?? location.href);
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (reply.status >= 500) throw new Error(`the page answered ${reply.status}`);
      for (const part of all("[data-live]")) {
        const fresh = page.getElementById(part.id);
        if (fresh) replace(part, fresh);
      }
    } catch {
      if (live) setTimeout(renew, 5000);
    }
    await new Promise((resolve) => setTimeout(resolve, 300));
  });
}

/** Listens for revisions while the tab is in view, since a browser has few connections to one host. */
function follow() {
  let stream;
  let seen = live.dataset.revision;
  const stop = () => {
    stream?.close();
    live.hidden = true;
  };
  const show = (tone, text) => Object.assign(live, { className: `badge ${tone}`, textContent: text, hidden: false });
  const start = () => {
    stop();
    if (document.hidden) return;
    stream = new EventSource(live.dataset.stream);
    stream.onopen = () => show("good", "Live");
    stream.onmessage = ({ data }) => {
      if (data !== seen) renew();
      seen = data;
    };
    stream.addEventListener("end", stop);
    stream.onerror = () => {
      // A browser connects again by itself after a break, but not after a refusal.
      if (stream.readyState !== EventSource.CLOSED) return show("warn", "Reconnecting…");
      stop();
      renew();
      setTimeout(start, 10_000);
    };
  };
  document.addEventListener("visibilitychange", start);
  start();
}

function poll() {
  const seconds = document.querySelector("[data-poll]")?.dataset.poll;
  if (!seconds) return;
  setTimeout(() => {
    if (!document.hidden) renew();
    poll();
  }, seconds * 1000);
}

function revealActiveNode() {
  const canvas = document.querySelector(".canvas");
  const node = canvas?.querySelector(".stopped, .active, .finished") ?? canvas?.querySelector(".start");
  if (!node) return;
  const [frame, box] = [canvas, node].map((it) => it.getBoundingClientRect());
  const hidden = box.bottom > frame.bottom;
  canvas.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, hidden ? box.y - frame.y - frame.height / 2 : 0);
}

function closeMenus(unlessAround) {
  for (const menu of all("details[open]:has(> .menu)")) {
    if (menu.contains(unlessAround)) continue;
    if (menu.contains(document.activeElement)) menu.firstElementChild.focus();
    menu.open = false;
  }
}

document.addEventListener("input", ({ target }) => target.form?.toggleAttribute("data-edited", true));
// A second click would find the task closed by the first, and say so.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 3000);
});
document.addEventListener("click", ({ target }) => closeMenus(target));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus(null);
  if (event.target.closest("input, select, textarea") || event.metaKey) return;
  const rel = { "[": "prev", "]": "next" }[event.key];
  if (rel) document.querySelector(`.step[rel=${rel}][href]`)?.click();
});

// Reloading a page that a form led to then reads it, and does not send the form again.
history.replaceState(null, "");
document.querySelector("[aria-invalid]")?.focus();
showLocalTimes(document);
revealActiveNode();
poll();
if (live) follow();
