// An htmx request that fails says so in its target, and the stylesheet hides what was there, which may be untrue by now.
// The page's own live update reports in the masthead, in live.js.
"use strict";

(() => {
  const SIGNED_OUT = "You are no longer logged in.";
  const isLive = ({ elt }) => elt.id === "live";
  const noticeIn = (target) => target.querySelector(":scope > .unanswered");
  htmx.config.timeout = 20000;

  function problemOf({ xhr, pathInfo }) {
    if (xhr.status === 0) return "The gateway did not answer.";
    // The browser follows a redirect by itself, and only logging in causes one.
    if (new URL(xhr.responseURL).pathname !== new URL(pathInfo.finalRequestPath, location).pathname) return SIGNED_OUT;
    if (xhr.status === 403) return "The gateway refused this. Your login or your role may have changed.";
    return xhr.status >= 400 ? `The gateway answered with an error (HTTP ${xhr.status}).` : "";
  }

  function say(target, problem) {
    if (noticeIn(target)?.dataset.problem === problem) return;
    noticeIn(target)?.remove();
    if (!problem) return;
    const notice = Object.assign(document.createElement("p"), { className: "notice warning unanswered", role: "alert" });
    const link = Object.assign(document.createElement("a"), { href: location.pathname + location.search });
    link.textContent = problem === SIGNED_OUT ? "Log in again" : "Reload the page";
    notice.dataset.problem = problem;
    notice.append(`${problem} `, link);
    target.append(notice);
  }

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!isLive(detail.requestConfig) && problemOf(detail)) detail.shouldSwap = false;
  });
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (!isLive(detail.requestConfig)) say(detail.target, problemOf(detail));
  });
  // A tab that nobody is looking at need not poll.
  document.addEventListener("htmx:beforeRequest", (event) => {
    if (document.hidden && event.target.matches("[hx-trigger^=every]")) event.preventDefault();
  });
})();
