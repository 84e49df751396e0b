"use strict";
for (const filters of document.querySelectorAll(".filters")) {
  const [words, goal, vector] = filters.querySelectorAll("input, select");
  const findings = [...document.querySelectorAll(".finding")];
  let texts;
  const apply = () => {
    const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (wanted.length) texts ??= findings.map((finding) => finding.textContent.toLowerCase());
    findings.forEach((finding, place) => {
      finding.hidden = !(
        [finding.dataset.goal, ""].includes(goal.value) &&
        [finding.dataset.vector, ""].includes(vector.value) &&
        wanted.every((word) => texts[place].includes(word))
      );
    });
    const shown = findings.filter((finding) => !finding.hidden).length;
    filters.querySelector("output").textContent = `${shown} of ${findings.length} shown`;
  };
  filters.addEventListener("input", apply);
  filters.hidden = false;
  apply();
}
