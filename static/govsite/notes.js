// Keeps a note that has been begun, in this tab, until it has gone out with a vote. `data-draft` says whose note it is
// and on what, and `data-sent` holds the note of their last vote there.
"use strict";

for (const note of document.querySelectorAll("textarea[data-draft]")) {
  const key = `govsite-note ${note.dataset.draft}`;
  const keep = () => (note.value ? sessionStorage.setItem(key, note.value) : sessionStorage.removeItem(key));
  const draft = sessionStorage.getItem(key) ?? "";
  if (!note.value && draft.trim() !== note.dataset.sent) note.value = draft;
  keep();
  note.addEventListener("input", keep);
}
