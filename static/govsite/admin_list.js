// Go saves the list's edits before its action, so Django's script must not warn that they will be lost.
"use strict";

document.addEventListener("click", (event) => event.target.closest("button[name=index]") && event.stopPropagation(), true);
