// Calling the service. The key lasts as long as the tab.

import { h } from "./dom.js";

export const session = { state: null };

export const may = (role) => session.state.roles.some((each) => each === role || each === "admin");

// A browser would resolve a name of dots as a path. The service trims the space.
export const segment = (name) => encodeURIComponent(/^\.+$/.test(name) ? `${name} ` : name);

const utf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export function encode(kind, fields) {
  const encoded = new kind();
  for (const [name, value] of Object.entries(fields)) {
    for (const each of [value].flat()) if (each != null) encoded.append(name, each);
  }
  return encoded;
}

export async function call(method, path, { query, form, json, headers: more } = {}) {
  const headers = { Authorization: `Bearer ${utf8(sessionStorage.secret)}`, ...more };
  for (const name of ["Operator", "Case"]) {
    if (sessionStorage[name]) headers[`X-${name}`] = utf8(sessionStorage[name]);
  }
  if (json) headers["Content-Type"] = "application/json";
  const body = form ? encode(FormData, form) : json && JSON.stringify(json);
  const url = query ? `${path}?${encode(URLSearchParams, query)}` : path;
  const reply = await fetch(url, { method, headers, body }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.status === 204) return null;
  if (reply.ok) return reply.headers.get("content-type")?.includes("json") ? reply.json() : reply.blob();
  const problem = await reply.json().catch(() => ({ detail: `The service answered ${reply.status}.` }));
  if (reply.status === 401) dispatchEvent(new Event("refused"));
  throw Object.assign(new Error(problem.detail), { status: reply.status });
}

export async function download(path, name, query) {
  const href = URL.createObjectURL(await call("GET", path, { query }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// A view is audited, so a thumbnail is fetched only once it is about to be seen.
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((each) => each.isIntersecting)) {
    watcher.unobserve(target);
    target.load();
  }
}, { rootMargin: "100px" });

export function thumbnail(id, modality) {
  const frame = h("span.thumbnail");
  frame.load = async () => {
    try {
      const src = URL.createObjectURL(await call("GET", `gallery/${id}/thumbnail`, { query: { modality } }));
      const alt = `Sighting ${id}${modality ? `, ${modality.toUpperCase()}` : ""}`;
      frame.append(h("img", { src, alt, onload: () => URL.revokeObjectURL(src) }));
    } catch (error) {
      frame.append(error.status === 404 ? "No crop kept" : "Not loaded");
    }
  };
  watcher.observe(frame);
  return frame;
}
