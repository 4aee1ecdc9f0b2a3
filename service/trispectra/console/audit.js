// The audit log.

import { call, download } from "./api.js";
import { button, choice, empty, field, fill, h, onSubmit, paged, person, toast, values, when } from "./dom.js";

const ACTIONS = ["search", "verify", "view", "list", "enrol", "export", "rename", "merge", "move", "erase", "expire",
  "embed", "create_key", "revoke_key", "set_camera", "read_audit", "calibrate", "reembed", "backup", "restore"];
const COLUMNS = ["When", "Action", "Key", "Operator", "Case", "Verdict", "Identity ids", "Sighting ids"];

const words = (code) => code?.replace("_", " ");
const some = (ids) => ids.slice(0, 5).join(", ") + (ids.length > 5 ? ` and ${ids.length - 5} more` : "");

export function auditPage() {
  const entries = h("div");
  const load = (query) => call("GET", "audit", { query });
  const row = (each) => h("tr", {}, [
    when(each.at), words(each.action), person(each.key_name ?? "the service"), person(each.operator), person(each.case), words(each.verdict),
    some(each.identity_ids), some(each.sighting_ids),
  ].map((cell) => h("td", {}, cell)));
  const table = (items) => h(".card.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, COLUMNS.map((name) => h("th", { scope: "col" }, name)))), h("tbody", {}, items.map(row))));
  const show = (given) => fill(entries,
    paged((cursor) => load({ ...given, cursor, limit: 50 }), table, empty("No entries", "None passes these filters.")));
  const form = h("form.row", { onsubmit: onSubmit(show) },
    choice("Action", "action", [["", "Any"], ...ACTIONS.map((each) => [each, words(each)])]),
    field("Operator", "operator"), field("Case", "case"), field("Identity id", "identity_id", { type: "number", min: 1 }),
    field("From", "since", { type: "datetime-local" }), field("Until", "until", { type: "datetime-local" }), h("button.plain", {}, "Filter"));
  const save = () => download("audit/export", "audit.csv", values(form)).catch((error) => toast(error.message));
  show({});
  return h(".stack", {}, h(".heading", {}, h("h1", {}, "Audit log"), button("Download CSV", save)), form, entries);
}
