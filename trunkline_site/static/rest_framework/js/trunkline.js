// Sends a form as a request of its own and shows the reply beside it. So the form keeps its text, and a reload sends nothing.
const keys = new WeakMap();
const filled = (form) => [...new FormData(form)].filter(([, value]) => typeof value === "string" && value !== "");

// The form's address and its other fields, once the values that belong in the path are there.
function addressAndFields(form) {
  const fields = new URLSearchParams(filled(form));
  const address = form.dataset.path.replace(/<(\w+)>/g, (_, name) => {
    const value = fields.get(name) ?? ":id";
    fields.delete(name);
    return encodeURIComponent(value);
  });
  return [address, fields];
}

function request(form) {
  const [address, fields] = addressAndFields(form);
  // The key stays until a reply comes or the form changes, so that a second try stores nothing twice.
  if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const options = { method: form.dataset.method, headers: { Accept: "text/html", "Idempotency-Key": keys.get(form) } };
  const file = form.querySelector("[type=file]")?.files[0];
  if (file) {
    if (!fields.has("name")) fields.set("name", file.name);
    return fetch(`${address}?${fields}`, { ...options, body: file });
  }
  const raw = form.querySelector("details[open] textarea")?.value;
  return fetch(address, { ...options, body: raw ? new Blob([raw], { type: "application/json" }) : fields });
}

async function send(form) {
  const reply = document.getElementById("reply");
  const button = form.querySelector("button");
  button.disabled = true;
  try {
    const text = await (await request(form)).text();
    const shown = new DOMParser().parseFromString(text, "text/html").getElementById("reply");
    reply.replaceChildren(...(shown?.childNodes ?? [text]));
    keys.delete(form);
  } catch {
    reply.replaceChildren(document.getElementById("no-reply").content.cloneNode(true));
  }
  button.disabled = false;
  reply.scrollIntoView({ block: "nearest" });
}

for (const form of document.querySelectorAll("form[data-method]")) {
  form.addEventListener("input", () => keys.delete(form));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (form.dataset.method === "GET") location.assign(addressAndFields(form).join("?").replace(/\?$/, ""));
    else send(form);
  });
}

// A browser forgets an HTTP Basic sign-in only when it gets another in its place, which fetch() cannot give it.
document.getElementById("sign-out")?.addEventListener("click", ({ target: { dataset } }) => {
  const replacing = new XMLHttpRequest();
  replacing.open("GET", dataset.address, true, dataset.name, "none");
  replacing.setRequestHeader("Accept", "text/html");
  replacing.addEventListener("load", () => location.replace(dataset.address));
  replacing.send();
});
