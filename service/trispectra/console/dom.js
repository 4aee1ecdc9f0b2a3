// Building elements. Text only ever enters the page as text nodes and attribute values.

export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, kind = "plain", properties = {}) =>
  h(`button.${kind}`, { type: "button", onclick, ...properties }, label);

export const field = (label, name, properties = {}) =>
  h("label", {}, h("span", {}, label), h("input", { name, autocomplete: "off", ...properties }));

export const choice = (label, name, options) =>
  h("label", {}, h("span", {}, label),
    h("select", { name }, options.map(([value, text]) => h("option", { value }, text))));

export const empty = (title, text) => h(".empty", {}, h("h2", {}, title), h("p", {}, text));

export const failure = (error, retry) =>
  h(".failure", { role: "alert" }, h("span", {}, error.message), retry && button("Try again", retry));

export const person = (name) => h("bdi", {}, name);

export const tags = (modalities) =>
  h("span.tags", {}, modalities.map((each) => h(`span.tag.${each}`, {}, each.toUpperCase())));

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const when = (time) => h("time", { datetime: time, title: time }, CLOCK.format(new Date(time)));

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString()} ${number === 1 ? one : many}`;

export function toast(...content) {
  const note = h(".toast", {}, ...content);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), 6000);
}

/** A form's filled-in fields, with local times in ISO 8601. */
export function values(form) {
  const filled = [...new FormData(form)].filter(([, value]) => value.trim?.());
  return Object.fromEntries(filled.map(([name, value]) => {
    if (form.elements[name].type !== "datetime-local") return [name, value];
    // The minute named as the end is included.
    return [name, new Date(+new Date(value) + (name === "until" ? 59999 : 0)).toISOString()];
  }));
}

export const onSubmit = (act) => (event) => {
  event.preventDefault();
  act(values(event.currentTarget));
};

/** Asks before acting. The dialog stays open, with the reason, if `act` fails. */
export function ask({ title, content, confirm, danger, act }) {
  const fault = h("div");
  const go = h(danger ? "button.danger" : "button.primary", {}, confirm);
  const submit = onSubmit(async (given) => {
    go.disabled = true;
    try {
      await act(given);
      dialog.close();
    } catch (error) {
      fill(fault, failure(error));
    }
    go.disabled = false;
  });
  const dialog = h("dialog", { "aria-labelledby": "asked", onclose: () => dialog.remove() },
    h("form", { onsubmit: submit }, h("h2", { id: "asked" }, title), content, fault,
      h(".actions", {}, button("Cancel", () => dialog.close()), go)));
  document.body.append(dialog);
  dialog.showModal();
}

/** Shows a list a page at a time, so that the page stays small however long the list is. */
export function paged(load, draw, nothing) {
  const view = h("div");
  async function show(cursors, focus) {
    view.setAttribute("aria-busy", "true");
    try {
      const page = await load(cursors.at(-1));
      const first = cursors.length === 1;
      const turn = (label, to, disabled) => button(label, () => show(to, true), "plain", { disabled });
      fill(view, page.items.length ? draw(page.items) : nothing, (page.next || !first) &&
        h(".pager", {}, turn("Previous", cursors.slice(0, -1), first), `Page ${cursors.length}`,
          turn("Next", [...cursors, page.next], !page.next)));
      if (focus) view.querySelector("a, button:enabled")?.focus();
    } catch (error) {
      fill(view, failure(error, () => show(cursors)));
    }
    view.removeAttribute("aria-busy");
  }
  show([null]);
  return view;
}
