// A refresh does not move the row that the reader points at, types in or has selected text in.
// What the rows say still changes.
import { aroundRefresh } from "./live.js";

const ROW = "#live :is(tr, li)[id]";
const main = document.querySelector("main");

function rowInUse() {
  // On a touch screen, :hover stays on whatever was tapped last.
  const pointedAt = matchMedia("(hover: hover)").matches && document.querySelector(`${ROW}:hover`);
  const selection = getSelection();
  const typedIn = document.activeElement.matches("textarea") && document.activeElement.closest(ROW);
  return typedIn || pointedAt || (!selection.isCollapsed && selection.anchorNode.parentElement?.closest(ROW));
}

// Gives the fresh list the rows that are shown, in their order, and then the new ones. Says whether that changed it.
function keepOrder(shown, fresh) {
  const wanted = [...fresh.children];
  const kept = [...shown.children].map((row) => wanted.find(({ id }) => id === row.id) ?? gone(row));
  const rows = [...kept, ...wanted.filter((row) => row.id && !kept.includes(row))];
  fresh.replaceChildren(...rows);
  return rows.some((row, place) => row !== wanted[place]);
}

function gone(row) {
  const copy = row.cloneNode(true);
  copy.classList.add("gone");
  return copy;
}

// Makes up for what grew or shrank above the row, with extra room where the page cannot scroll that far.
function moveBack(row, top) {
  const wanted = scrollY + row.getBoundingClientRect().top - top;
  if (Math.abs(wanted - scrollY) < 1) return;
  if (wanted < 0) main.style.marginTop = `${parseFloat(getComputedStyle(main).marginTop) - wanted}px`;
  document.body.style.minHeight = `${wanted + innerHeight}px`;
  scrollTo(scrollX, wanted);
}

aroundRefresh((fresh) => {
  const row = rowInUse();
  const list = row && fresh.getElementById(row.parentElement.id);
  document.getElementById("held").hidden = !(list && keepOrder(row.parentElement, list));
  if (list) {
    const { top } = row.getBoundingClientRect();
    return () => moveBack(row, top);
  }
  main.style.marginTop = document.body.style.minHeight = "";
});
