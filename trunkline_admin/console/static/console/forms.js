// Drafts, double clicks, and the search bar.
const DOUBLE_CLICK_MS = 700;
const { console: thisConsole, acceptedKey } = document.querySelector('meta[name="forms"]').dataset;
const DRAFT_PREFIX = `${thisConsole} draft `;

// A draft is kept with its form's key, so that sending it again after a lost reply stores nothing more.
function saveDraft(field) {
  const name = DRAFT_PREFIX + field.dataset.draft;
  if (field.value) localStorage.setItem(name, JSON.stringify({ text: field.value, key: field.form.form_key.value }));
  else localStorage.removeItem(name);
}

function restoreDraft(field, isFresh) {
  const draft = JSON.parse(localStorage.getItem(DRAFT_PREFIX + field.dataset.draft));
  const isTypedIn = isFresh && field.value !== field.defaultValue; // over a slow link, before this script came
  const restored = field.defaultValue ? "" : (draft?.text ?? "");
  field.value = restored + (isTypedIn ? field.value : field.defaultValue);
  if (draft) field.form.form_key.value = draft.key;
  if (isTypedIn) saveDraft(field);
}

function dropDrafts(isDone) {
  for (const [name, draft] of Object.entries(localStorage)) {
    if (name.startsWith(DRAFT_PREFIX) && isDone(JSON.parse(draft))) localStorage.removeItem(name);
  }
}

// After Back, a browser shows the fields as they were left, which is not what the page was made for.
function resetFields(isFresh) {
  if (!isFresh) document.getElementById("changelist-search")?.reset();
  document.querySelectorAll("[data-draft]").forEach((field) => restoreDraft(field, isFresh));
}

dropDrafts(({ key }) => key === acceptedKey);
resetFields(true); // the forms have autocomplete off, so whatever they hold by now was typed
addEventListener("pageshow", (event) => event.persisted && resetFields(false));
document.getElementById("sign-out")?.addEventListener("submit", () => dropDrafts(() => true));

addEventListener("input", ({ target }) => target.matches("[data-draft]") && saveDraft(target));
addEventListener("change", ({ target }) => target.matches("#changelist-search select") && target.form.submit());
addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) target.form.requestSubmit();
});

// A second submit would do nothing twice, but it could cut off a page that is shown only once.
let submittedAt = -Infinity;
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - submittedAt < DOUBLE_CLICK_MS) event.preventDefault();
  else submittedAt = event.timeStamp;
});
// The second half of a slow double click would land on the next page, where another question's button now stands.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("form button") && event.preventDefault());
