// Lets the unchanged suite start on Node.js 20. It imports `globSync`, which came in 22, and calls it only in its
// `tier-check` command. If a scenario ever calls it, that scenario fails.
import fs from "node:fs";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

const completed = `
  export * from "node:fs";
  export { default } from "node:fs";
  export function globSync() { throw new Error("fs.globSync needs Node.js 22"); }`;

export function resolve(specifier, context, next) {
  return next(specifier === "fs" ? `data:text/javascript,${encodeURIComponent(completed)}` : specifier, context);
}

// Node.js loads this file again in another thread, for `resolve`.
if (isMainThread && !fs.globSync) register(import.meta.url);
