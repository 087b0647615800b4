// The second click of a double click sends no form. It would repeat the first, or land on whatever that brought there.
"use strict";

document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, input")?.type === "submit") event.preventDefault();
}, true);
