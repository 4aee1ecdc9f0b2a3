// Links to an identity's page.

import { h, person } from "./dom.js";

// The address holds a token, so that no name enters the browser's history.
const names = new Map(), tokens = new Map();

export function address(name) {
  if (!tokens.has(name)) {
    tokens.set(name, Math.random().toString(36).slice(2));
    names.set(tokens.get(name), name);
  }
  return `#identities/${tokens.get(name)}`;
}

export const nameOf = (token) => names.get(token);

export const identityLink = (name) => h("a", { href: address(name) }, person(name));
