// The pages work without this script. It keeps them fresh, and puts times into the reader's zone.
"use strict";

const REFRESH_MS = 3000;
const PATIENCE_MS = 15000;
const FORMATS = {
  moment: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  hour: new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
};

function localize(root) {
  for (const element of root.querySelectorAll("[datetime]")) {
    const time = new Date(element.getAttribute("datetime"));
    if (element.dataset.local) element.textContent = FORMATS[element.dataset.local].format(time);
    else element.title = FORMATS.moment.format(time);
  }
}

function isInUse(region) {
  const selection = getSelection();
  return region.querySelector(":active") || (!selection.isCollapsed && selection.containsNode(region, true));
}

// Leaves alone what has not changed, so that the focus and the scroll position stay.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.hasChildNodes() || !old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((node, place) => (olds[place] ? update(olds[place], node) : old.append(node)));
  olds.slice(freshes.length).forEach((node) => node.remove());
}

async function refresh(region) {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(region.id);
  if (!fresh) throw new Error(`HTTP ${response.status}`);
  localize(fresh);
  if (!isInUse(region)) update(region, fresh);
}

async function keepFresh(region) {
  const warning = document.getElementById("stale");
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) warning.hidden = await refresh(region).then(() => true, () => false);
  }
}

localize(document);
document.querySelectorAll("[data-live]").forEach(keepFresh);

// A call opens at its newest message, unless the address asks for another.
if (!location.search && !location.hash) document.querySelector(".message:last-of-type")?.scrollIntoView({ block: "nearest" });

document.getElementById("changelist-search")?.addEventListener("change", (event) => {
  if (event.target.matches("select")) event.currentTarget.submit();
});

// A long search that has found nothing yet goes on by itself.
const further = document.querySelector("[data-follow]");
if (further) location.replace(further.href);

document.getElementById("copy")?.addEventListener("click", async (event) => {
  const secret = document.getElementById("secret");
  getSelection().selectAllChildren(secret);
  if (!navigator.clipboard) return; // browsers offer it only on localhost and HTTPS
  await navigator.clipboard.writeText(secret.textContent);
  event.target.textContent = "Copied";
});

// A double click must not send twice.
let submitted = false;
addEventListener("pageshow", () => (submitted = false));
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (submitted) event.preventDefault();
  submitted = true;
});
