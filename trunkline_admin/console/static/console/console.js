// The pages can be read, and their forms sent, without any script.
import "./forms.js";
import "./live.js";
import "./rows.js";
import "./thread.js";
import { localize } from "./times.js";

localize(document);

// A long search that has found nothing yet goes on by itself.
const further = document.querySelector("[data-follow]");
if (further) location.replace(further.href);

document.querySelector(".long mark")?.scrollIntoView({ block: "center" });

document.getElementById("copy")?.addEventListener("click", async (event) => {
  const secret = document.getElementById("secret");
  getSelection().selectAllChildren(secret);
  if (!navigator.clipboard) return; // browsers offer it only on localhost and HTTPS
  await navigator.clipboard.writeText(secret.textContent);
  event.target.textContent = "Copied";
});
