// The three slots into which crops or frames are dropped, pasted or chosen.

import { call } from "./api.js";
import { markBox } from "./box.js";
import { button, choice, fill, h, toast } from "./dom.js";

const NAMES = { rgb: "Colour", ni: "Near-infrared", ti: "Thermal" };

class Slot {
  constructor(modality, slots) {
    Object.assign(this, { modality, slots });
    this.input = h("input", { type: "file", hidden: true, name: modality, onchange: () => this.take(this.input.files[0]) });
    this.well = button("", () => this.input.click(), "well", { "aria-label": `Choose a ${NAMES[modality].toLowerCase()} image` });
    this.tools = h(".tools");
    const over = (on) => (event) => {
      event.preventDefault();
      this.well.classList.toggle("over", on);
      if (event.type === "drop") this.take(event.dataTransfer.files[0]);
    };
    this.view = h(".slot", { "data-modality": modality, ondragover: over(true), ondragleave: over(false), ondrop: over(false) },
      h(`span.tag.${modality}`, {}, modality.toUpperCase()), this.well, this.input, this.tools);
    this.set(null, null, null);
  }

  async take(file, box = null) {
    this.input.value = "";
    if (!file) return;
    try {
      const picture = await this.decode(file);
      this.set(file, picture, box);
      if (!box && picture.width > picture.height) this.mark();
    } catch (error) {
      toast(error.message);
    }
  }

  /** The service draws what a browser cannot, such as TIFF, and infrared as the model reads it. */
  async decode(file) {
    const own = this.modality === "rgb" && await createImageBitmap(file).catch(() => null);
    return own || createImageBitmap(await call("POST", "preview", { form: { [this.modality]: file, ...this.slots.sensor() } }));
  }

  mark() {
    markBox(this.picture, this.box, (box) => this.set(this.file, this.picture, box));
  }

  draw() {
    const canvas = h("canvas", { width: 96, height: 192 });
    const box = this.box ?? [0, 0, this.picture.width, this.picture.height];
    canvas.getContext("2d").drawImage(this.picture, ...box, 0, 0, 96, 192);
    return canvas;
  }

  set(file, picture, box) {
    Object.assign(this, { file, picture, box });
    fill(this.well, file ? this.draw() : [h("strong", {}, NAMES[this.modality]), h("span", {}, "Drop, paste or choose")]);
    const named = (verb) => ({ "aria-label": `${verb} ${this.modality.toUpperCase()}` });
    const clear = () => {
      this.set(null, null, null);
      this.well.focus();
    };
    fill(this.tools, file && [button("Box", () => this.mark(), "link", named("Box")), button("Clear", clear, "link", named("Clear"))]);
    this.slots.changed();
  }
}

export class Slots {
  constructor() {
    this.polarity = choice("Thermal shows heat as", "ti_polarity", [["white-hot", "White, or false colour"], ["black-hot", "Black"]]);
    this.all = [];
    this.all = Object.keys(NAMES).map((modality) => new Slot(modality, this));
    this.polarity.onchange = () => this.all[2].take(this.all[2].file, this.all[2].box);
    this.view = h(".stack", {}, h(".slots", {}, this.all.map((slot) => slot.view)), this.polarity);
  }

  filled = () => this.all.filter((slot) => slot.file);

  sensor = () => ({ ti_polarity: this.polarity.control.value });

  changed() {
    this.polarity.hidden = !this.all[2]?.file;
  }

  /** Into the slot that has the focus or the pointer, or else the first that is empty. */
  paste(file) {
    const chosen = this.all.find((slot) => slot.view.matches(":hover")) ?? this.all.find((slot) => slot.view.matches(":focus-within"));
    (chosen ?? this.all.find((slot) => !slot.file) ?? this.all[0]).take(file);
  }

  clear() {
    for (const slot of this.all) slot.set(null, null, null);
  }

  form() {
    if (!this.filled().length) throw new Error("Add at least one image first.");
    const parts = this.filled().flatMap(({ modality, file, box }) => [[modality, file], [`${modality}_box`, box?.join()]]);
    return { ...Object.fromEntries(parts), ...this.sensor() };
  }
}
