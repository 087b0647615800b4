// Keeps a page current. The socket says only that a topic has changed; htmx then asks for the page again, and each
// element with `data-live` takes its new content. `data-live="steady"` promises that new content moves nothing.
"use strict";

(() => {
  const SIGNED_OUT = 4401;
  const live = document.getElementById("live");
  const toast = document.getElementById("held");
  const connection = document.getElementById("connection");
  const topics = live.dataset.topics.split(" ");
  // Each region's content as the server last sent it, so that one that has not changed is left as its reader has it.
  const served = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region, region.innerHTML]));
  const held = new Map();
  let socket;
  let failures = 0;
  let signedOut = false;

  const refresh = () => signedOut || htmx.trigger(live, "refresh");

  function report(state, words) {
    if (signedOut || connection.dataset.state === state) return;
    connection.dataset.state = state;
    connection.textContent = words;
    signedOut = state === "signed-out";
  }

  // For a reader who may no longer have the page: all of it goes, but for what they typed.
  function withdraw() {
    const main = document.getElementById("main");
    const card = document.getElementById("withdrawn").content.firstElementChild;
    const typed = [...main.querySelectorAll("textarea")].filter((box) => box.value && (box.dataset.draft || box.value !== box.defaultValue));
    card.querySelector("h2").hidden = typed.length === 0;
    card.append(...typed.map((box) => Object.assign(box, { readOnly: true, ariaLabel: "What you typed" })));
    main.replaceChildren(card);
    document.getElementById("to-decide")?.remove();
    document.title = "This page has closed · Govsite";
    held.clear();
    toast.hidden = true;
    report("signed-out", "Not live");
  }

  function wouldDisturb(region) {
    if (region.dataset.live === "steady") return false;
    if (region.querySelector(":focus-visible, input:checked")) return true;
    // A touch screen keeps :hover on whatever was tapped last, where no pointer is.
    // A button that has just arrived ignores the pointer, so the steady region around it counts too.
    const aimedAt = "main :is(a, button, summary, label, input, [data-live=steady]):hover";
    const control = matchMedia("(hover: hover)").matches && document.querySelector(aimedAt);
    return Boolean(control && region.compareDocumentPosition(control) & Node.DOCUMENT_POSITION_FOLLOWING);
  }

  function show({ regardless = false } = {}) {
    document.dispatchEvent(new Event("updating"));
    for (const [region, content] of held) {
      if (!regardless && wouldDisturb(region)) continue;
      const unfolded = [...region.querySelectorAll("details")].map((details) => details.open);
      const notes = new Map([...region.querySelectorAll("textarea")].map((note) => [note.id, note.value]));
      const ticked = [...region.querySelectorAll("input:checked[name]")].map((box) => box.value);
      htmx.swap(region, content, { swapStyle: "innerHTML", settleDelay: 0 });
      region.querySelectorAll("textarea").forEach((note) => (note.value = notes.get(note.id) ?? note.value));
      region.querySelectorAll("details").forEach((details, index) => (details.open = unfolded[index] ?? false));
      region.dispatchEvent(new CustomEvent("updated", { bubbles: true, detail: { ticked } }));
      served.set(region, content);
      held.delete(region);
    }
    toast.hidden = held.size === 0;
    document.dispatchEvent(new Event("settled"));
  }

  live.addEventListener("htmx:beforeSwap", ({ detail }) => {
    detail.shouldSwap = false;
    detail.isError &&= detail.xhr.status >= 500;
    const answer = new DOMParser().parseFromString(detail.xhr.responseText, "text/html");
    const access = answer.getElementById("live")?.dataset.access;
    if (signedOut) return;
    if (!access) {
      // The login page, which a redirect leads to, comes with 200.
      if ([200, 401, 403, 404].includes(detail.xhr.status)) withdraw();
      else if (detail.xhr.status < 500) report("signed-out", "Not live: reload");
      return;
    }
    document.title = answer.title;
    for (const [region, content] of served) {
      const fresh = answer.getElementById(region.id)?.innerHTML ?? content;
      if (fresh === content) held.delete(region);
      else held.set(region, fresh);
    }
    show({ regardless: access !== live.dataset.access });
    live.dataset.access = access;
  });

  // A new socket starts with a signal, so dropping this one retries the request that failed.
  live.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
    if (xhr.status === 0 || xhr.status >= 500) socket.close();
    else failures = 0;
  });

  const reconnect = () => setTimeout(() => signedOut || connect(), Math.min(500 * 2 ** failures++, 15000));

  function connect() {
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + live.dataset.socket);
    socket.onopen = () => report("live", "Live");
    socket.onmessage = ({ data }) => JSON.parse(data).changed.some((topic) => topics.includes(topic)) && refresh();
    socket.onclose = ({ code }) => {
      report("offline", "Reconnecting");
      if (code !== SIGNED_OUT) return reconnect();
      // They may have logged in again since, so the page's own answer decides.
      live.addEventListener("htmx:afterRequest", reconnect, { once: true });
      refresh();
    };
  }

  toast.querySelector("button").addEventListener("click", () => show({ regardless: true }));
  for (const type of ["pointerover", "focusin", "change"]) document.addEventListener(type, () => held.size && show());
  // Times such as "a minute ago" age without any entry in the log, and a proxy may not pass sockets at all.
  setInterval(() => document.hidden || refresh(), 60000);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  document.addEventListener("DOMContentLoaded", connect);
})();
