"use strict";
const findings = [...document.querySelectorAll(".finding")];
const filters = document.querySelector(".filters");
const fields = [...document.querySelectorAll(".filters :is(input, select)")];
let texts;

function filter() {
  const [words, ...menus] = fields;
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (wanted.length) texts ??= findings.map((finding) => finding.textContent.toLowerCase());
  findings.forEach((finding, place) => {
    finding.hidden = !(
      menus.every((menu) => [finding.dataset[menu.name], ""].includes(menu.value)) &&
      wanted.every((word) => texts[place].includes(word))
    );
  });
  const shown = findings.filter((finding) => !finding.hidden).length;
  filters.querySelector("output").textContent = `${shown} of ${findings.length} shown`;
}

function reveal(hash) {
  const finding = findings.find((each) => `#${each.id}` === hash);
  if (finding?.hidden) {
    for (const field of fields) field.value = "";
    filter();
  }
  if (finding) finding.open = true;
  finding?.scrollIntoView();
}

if (filters) {
  filters.hidden = false;
  filters.addEventListener("input", filter);
  addEventListener("pageshow", filter);
  filter();
}
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

// Phones hide their scroll bars, so a table that is wider than the page says so.
function markWide() {
  for (const box of document.querySelectorAll(".scroll")) {
    box.classList.toggle("wide", box.scrollWidth > box.clientWidth + 1);
  }
}
for (const change of ["resize", "toggle"]) addEventListener(change, markWide, true);
markWide();
