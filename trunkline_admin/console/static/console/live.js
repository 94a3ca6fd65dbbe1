// htmx fetches #live anew and changes only what differs, so a selection and the focus stay. This says when it cannot.
import { localize } from "./times.js";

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

document.addEventListener("htmx:config:request", (event) => document.hidden && event.preventDefault());
document.addEventListener("htmx:error", () => showTrouble("no-answer"));
document.addEventListener("htmx:after:request", (event) => {
  const { ok, status } = event.detail.ctx.response.raw;
  showTrouble(ok ? null : status === 403 ? "signed-out" : "no-answer");
  if (!ok) event.preventDefault();
});
