// Folding and searching the tree. Without this script, all of it shows.
document.documentElement.classList.add("scripted");
const rows = [...document.querySelectorAll(".tree .row")];
const collapse = document.querySelector("#collapse");
const depthOf = (row) => Number(row.style.getPropertyValue("--depth"));
const setOpen = (row, open) => row.querySelector("button")?.setAttribute("aria-expanded", open);

function draw() {
  let closedAt = Infinity;
  for (const row of rows) {
    const hidden = depthOf(row) > closedAt;
    row.classList.toggle("folded", hidden);
    if (hidden) continue;
    // A collapsed group has no row to open it by.
    const isGone = collapse?.checked && row.classList.contains("weak");
    closedAt = !isGone && row.querySelector("[aria-expanded=false]") ? depthOf(row) : Infinity;
  }
}

function reveal(wanted) {
  let depth = 0;
  for (const row of rows.toReversed()) {
    row.classList.toggle("found", wanted.has(row));
    if (depthOf(row) < depth) setOpen(row, true);
    if (depthOf(row) < depth || wanted.has(row)) depth = depthOf(row);
  }
  draw();
}

function search({ target }) {
  const text = target.value.trim().toLowerCase();
  const found = rows.filter((row) => text && row.dataset.name.toLowerCase().includes(text));
  if (found.length) rows.forEach((row) => setOpen(row, false));
  reveal(new Set(found));
  document.querySelector("#count").textContent = text ? `${found.length} found` : "";
}

document.querySelector("#search").addEventListener("input", search);
document.querySelector("#search").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") document.querySelector(".found")?.scrollIntoView({ block: "center" });
});
collapse?.addEventListener("change", draw);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const link = target.closest("a[href^='#class-']");
  if (link) reveal(new Set([document.querySelector(link.hash)]));
  if (button?.dataset.open) rows.forEach((row) => setOpen(row, button.dataset.open));
  else if (button) setOpen(button.closest(".row"), button.ariaExpanded === "false");
  draw();
});
draw();
