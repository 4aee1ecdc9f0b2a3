// Signing in, and showing the page that the address names.

import { call, may, session } from "./api.js";
import { auditPage } from "./audit.js";
import { ask, button, failure, field, fill, h, onSubmit, person } from "./dom.js";
import { enrolPage } from "./enrol.js";
import { identitiesPage } from "./identities.js";
import { searchPage } from "./search.js";
import { statePage } from "./state.js";

const PAGES = {
  search: { title: "Search", role: "search", make: searchPage, lasts: true },
  enrol: { title: "Enrol", role: "enrol", make: enrolPage, lasts: true },
  identities: { title: "Identities", role: "search", make: identitiesPage },
  audit: { title: "Audit log", role: "admin", make: auditPage },
  status: { title: "Status", make: statePage },
};
const [main, bar, pages, account, notice] = ["main", "bar", "pages", "account", "notice"].map((id) => document.getElementById(id));
let kept = {};

const who = () => [
  field("Operator (optional)", "Operator", { value: sessionStorage.Operator, maxlength: 200 }),
  field("Case reference (optional)", "Case", { value: sessionStorage.Case, maxlength: 200 }),
];

const remember = (given) => Object.assign(sessionStorage, { Operator: "", Case: "" }, given);

function route() {
  if (!session.state) return;
  const allowed = Object.keys(PAGES).filter((name) => !PAGES[name].role || may(PAGES[name].role));
  const [asked, argument] = location.hash.slice(1).split("/");
  const name = allowed.includes(asked) ? asked : allowed[0], page = PAGES[name];
  fill(pages, allowed.map((each) => h("a", { href: `#${each}`, "aria-current": each === name && "page" }, PAGES[each].title)));
  const view = page.lasts ? (kept[name] ??= page.make()) : page.make(argument);
  fill(main, view).focus({ preventScroll: true });
  scrollTo(0, 0);
  view.enter?.(argument);
  document.title = `${page.title} · Trispectra`;
}

function showAccount() {
  const label = [sessionStorage.Operator, sessionStorage.Case].filter(Boolean).join(" · ");
  const change = () => ask({
    title: "For the audit log", content: who(), confirm: "Save",
    act: (given) => showAccount(remember(given)),
  });
  fill(account, button(person(label || "Set a case"), change, "link"), button("Sign out", signOut));
}

function signOut() {
  sessionStorage.clear();
  location.replace(location.pathname);
}

function showSignIn(error) {
  session.state = null;
  kept = {};
  bar.hidden = notice.hidden = true;
  document.querySelector("dialog")?.close();
  fill(main, h("form.card.stack.narrow.door", { onsubmit: onSubmit((given) => signIn(remember(given))) },
    h("h1.brand", {}, h("img", { src: "static/console/icon.svg", alt: "" }), "Trispectra"),
    h("p.quiet", {}, "Sign in with a key. On a new service, it is in admin.key in the data folder."),
    field("Key", "secret", { type: "password", required: true }), who(), error && failure(error), h("button.primary", {}, "Sign in")));
  main.querySelector("input").focus();
}

async function signIn() {
  try {
    session.state = await call("GET", "status");
  } catch (error) {
    return showSignIn(error.status === 401 ? new Error("That key is unknown or has been revoked.") : error);
  }
  fill(notice, session.state.notice).hidden = !session.state.notice;
  bar.hidden = false;
  showAccount();
  route();
}

function start() {
  const key = location.hash.match(/^#key=(.+)/)?.[1];
  if (key) {
    sessionStorage.secret = decodeURIComponent(key);
    history.replaceState(null, "", location.pathname);
  }
  if (session.state && !key) route();
  else if (sessionStorage.secret) signIn();
  else showSignIn();
}

addEventListener("hashchange", start);
addEventListener("refused", () => {
  delete sessionStorage.secret;
  if (session.state) showSignIn(new Error("Your key is no longer accepted."));
});
// Results that are kept would go on showing someone who has been erased.
addEventListener("erased", () => delete kept.search);
addEventListener("paste", (event) => {
  const [file] = event.clipboardData.files;
  if (file) main.firstChild.slots?.paste(file);
});
// A file dropped beside a slot would otherwise replace the console.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
start();
