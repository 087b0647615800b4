// The keys listed in templates/parts/shortcuts.html. None presses a button or moves the focus to one: a sentence typed
// outside the note has spaces in it, and a space would press Approve.
"use strict";

(() => {
  const OFF = "govsite-shortcuts-off";
  const help = document.getElementById("shortcuts");
  const opener = document.getElementById("shortcuts-button");
  const enabled = help.querySelector("input");
  const note = document.getElementById("note");

  function move(by) {
    const rows = [...document.querySelectorAll("#requests a.request")];
    rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
  }

  function filter() {
    const filters = document.querySelector(".filters");
    if (!filters) return;
    filters.open = true;
    filters.querySelector("input[type=text]").focus();
  }

  // Once a note has been begun, a stray letter was more likely meant for it.
  const follow = (link) => note?.value || document.querySelector(link)?.click();

  const shortcuts = new Map([
    ["j", () => move(1)],
    ["k", () => move(-1)],
    ["x", () => document.activeElement.closest("li")?.querySelector("[name=selected]")?.click()],
    ["/", filter],
    ["d", () => note?.focus()],
    ["e", () => follow("a.edit")],
    // Not before the vote: a stray letter would put another request behind the same Approve.
    ["n", () => follow("#following.primary")],
    ["u", () => follow(".masthead nav [aria-current]")],
    ["?", () => help.showModal()],
  ]);

  document.addEventListener("keydown", (event) => {
    if (!enabled.checked || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!shortcuts.has(event.key) || event.target.closest("input, textarea, select")) return;
    event.preventDefault();
    shortcuts.get(event.key)();
  });

  enabled.checked = !localStorage.getItem(OFF);
  enabled.addEventListener("change", () => localStorage.setItem(OFF, enabled.checked ? "" : "yes"));
  opener.addEventListener("click", () => help.showModal());
  opener.hidden = false;
})();
