// The camera and time filters that a search and a timeline share.

import { field } from "./dom.js";

export const filters = () => [
  field("Cameras", "camera", { placeholder: "All, or gate, yard" }),
  field("From", "since", { type: "datetime-local" }),
  field("Until", "until", { type: "datetime-local" }),
];

/** Commas part cameras, but may also be in one's name, so the whole text is asked for too. */
export function withCameras(given) {
  const named = given.camera ? [given.camera, ...given.camera.split(",")] : [];
  return { ...given, camera: [...new Set(named.map((each) => each.trim()).filter(Boolean))] };
}
