// The inbox's selection. A box's value is a request and its ballot, so a tick outlives an update only if both do.
"use strict";

(() => {
  const form = document.getElementById("selection");
  const unselected = document.getElementById("unselected");
  const boxes = (within) => [...within.querySelectorAll("[name=selected]")];

  function reflect() {
    const count = boxes(form).filter((box) => box.checked).length;
    for (const button of form.querySelectorAll(".decide button")) button.disabled = count === 0;
    for (const word of form.querySelectorAll("[data-count]")) word.textContent = count || "selected";
    for (const row of form.querySelectorAll(".waiting > li")) row.classList.toggle("unticked", !row.querySelector(":checked"));
    for (const all of form.querySelectorAll(".all")) {
      all.hidden = false;
      all.control.checked = boxes(all.closest("section")).every((box) => box.checked);
    }
  }

  form.addEventListener("change", ({ target }) => {
    if (target.closest(".all")) boxes(target.closest("section")).forEach((box) => (box.checked = target.checked));
    reflect();
  });

  form.addEventListener("updated", ({ detail: { ticked } }) => {
    const kept = boxes(form).filter((box) => (box.checked = ticked.includes(box.value)));
    const lost = ticked.length - kept.length;
    unselected.hidden = lost === 0;
    unselected.textContent = `No longer selected: ${lost} that changed, closed or left this page.`;
    if (lost) unselected.scrollIntoView({ block: "nearest" });
    reflect();
  });

  reflect();
})();
