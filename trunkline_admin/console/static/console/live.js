// htmx fetches #live anew and changes only what differs, so a selection and the focus stay. This says when it cannot.
import { localize } from "./times.js";

const HIDDEN_REFRESH_MS = 15_000;

// `prepare` gets the fresh region just before it is shown, and may return what to do just after.
export function aroundRefresh(prepare) {
  let finish;
  document.addEventListener("htmx:before:swap", ({ detail }) => (finish = prepare(detail.tasks[0].fragment)));
  document.addEventListener("htmx:after:swap", () => finish?.());
}

function showTrouble(kind) {
  for (const notice of document.querySelectorAll("[data-trouble]")) notice.hidden = notice.dataset.trouble !== kind;
}

aroundRefresh(localize);

// A hidden tab refreshes seldom, for the count in its title.
let askedAt = 0;
document.addEventListener("htmx:config:request", (event) => {
  if (document.hidden && performance.now() - askedAt < HIDDEN_REFRESH_MS) event.preventDefault();
  else askedAt = performance.now();
});
document.addEventListener("htmx:error", () => showTrouble("no-answer"));
document.addEventListener("htmx:after:request", (event) => {
  const { ok, status } = event.detail.ctx.response.raw;
  showTrouble(ok ? null : status === 403 ? "signed-out" : "no-answer");
  if (!ok) event.preventDefault();
});
