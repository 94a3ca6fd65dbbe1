// Puts times into the reader's zone.
const FORMATS = {
  moment: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  hour: new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
};

export function localize(root) {
  for (const element of root.querySelectorAll("[datetime]")) {
    const time = new Date(element.getAttribute("datetime"));
    if (element.dataset.local) element.textContent = FORMATS[element.dataset.local].format(time);
    else element.title = FORMATS.moment.format(time);
  }
}
