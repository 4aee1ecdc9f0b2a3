// The service's state.

import { call } from "./api.js";
import { count, failure, fill, h } from "./dom.js";

const section = (title, entries) => h("section.card.stack", {}, h("h2", {}, title),
  h("dl", {}, Object.entries(entries).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])));

function describe(state) {
  const fitted = state.centred ? "Centred on the gallery, not calibrated" : "Not fitted to this site yet";
  return [
    section("Gallery", {
      Holds: state.sightings === null ? "Not shown to this key" : `${count(state.sightings, "sighting")} of ${count(state.identities, "identity", "identities")}`,
      Scores: state.calibrated ? "Calibrated for this site" : fitted,
      Crops: state.keeps_crops ? "Kept" : "Not kept",
      Retention: state.retention_days ? count(state.retention_days, "day") : "Kept until erased",
    }),
    section("Model", { Name: state.model, Precision: state.precision, Terms: state.terms }),
    section("Service", {
      State: "Ready",
      Version: state.version,
      Inference: state.devices.inference,
      Index: state.devices.index,
      Database: state.database,
      "Your roles": state.roles.join(", "),
      API: h("a", { href: "docs" }, "Reference"),
    }),
  ];
}

export function statePage() {
  const cards = h(".cards");
  const load = () => call("GET", "status").then((state) => fill(cards, describe(state)), (error) => fill(cards, failure(error, load)));
  load();
  return h(".stack", {}, h("h1", {}, "Status"), cards);
}
