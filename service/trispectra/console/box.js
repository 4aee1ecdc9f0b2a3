// The dialog in which a person is marked in a whole frame.

import { ask, field, h } from "./dom.js";

export function markBox(picture, box, done) {
  const canvas = h("canvas.frame", { width: picture.width, height: picture.height, "aria-label": "The frame" });
  const inputs = ["Left", "Top", "Width", "Height"].map((name, n) =>
    field(name, name, { type: "number", min: n < 2 ? 0 : 16, required: true, oninput: draw }));
  const boxes = inputs.map((label) => label.control);
  const read = () => boxes.map((input) => +input.value);

  function write(numbers) {
    numbers.forEach((number, n) => (boxes[n].value = Math.round(number)));
    draw();
  }

  function draw() {
    const pen = canvas.getContext("2d"), shade = new Path2D();
    shade.rect(0, 0, canvas.width, canvas.height);
    shade.rect(...read());
    pen.drawImage(picture, 0, 0);
    Object.assign(pen, { fillStyle: "#0009", strokeStyle: "#ffd43b", lineWidth: canvas.width / 300 });
    pen.fill(shade, "evenodd");
    pen.strokeRect(...read());
  }

  function point(event) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const within = (share) => Math.min(1, Math.max(0, share));
    return [within((event.clientX - left) / width) * canvas.width, within((event.clientY - top) / height) * canvas.height];
  }

  canvas.onpointerdown = (down) => {
    const [x, y] = point(down);
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (move) => {
      const [u, v] = point(move);
      write([Math.min(x, u), Math.min(y, v), Math.abs(u - x), Math.abs(v - y)]);
    };
  };
  canvas.onlostpointercapture = () => (canvas.onpointermove = null);

  write(box ?? [0, 0, picture.width, picture.height]);
  ask({
    title: "Mark the person",
    content: [h("p.quiet", {}, "Drag a box from head to feet, or type its place in pixels."), canvas, h(".row", {}, inputs)],
    confirm: "Use this box",
    act: () => done(read()),
  });
}
