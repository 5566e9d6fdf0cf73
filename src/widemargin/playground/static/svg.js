// Shapes as path data, in pixels. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// Leaves alone what has not changed, which saves the browser from painting it again.
export function fill(parent, children) {
  const isSame = parent.children.length === children.length && children.every((child, i) => child.isEqualNode(parent.children[i]));
  if (!isSame) parent.replaceChildren(...children);
}

export const path = (style, d, more = {}) => element("path", { class: style, d, ...more });
export const text = (x, y, anchor, words, more = {}) =>
  element("text", { x, y, "text-anchor": anchor, ...more }, words);

export const line = (places) => places.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

const polygon = (corners, turn, size, dent = 1) => (x, y, r) =>
  line(
    Array.from({ length: corners }, (_, i) => {
      const angle = 2 * Math.PI * (i / corners + turn);
      const radius = r * size * (i % 2 ? dent : 1);
      return [x + radius * Math.sin(angle), y - radius * Math.cos(angle)];
    }),
  ) + "Z";

export const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0Z`;
export const cross = (x, y, r) => `M${x - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
export const star = polygon(10, 0, 1.4, 0.45);
export const hexagon = polygon(6, 0, 1.1);
// One for each class, so that colour is not all that tells them apart.
export const MARKERS = [circle, polygon(3, 0, 1.35), polygon(4, 1 / 8, 1.25), polygon(4, 0, 1.3)];

export const rounded = (value, digits = 3) => String(Number(value.toPrecision(digits))).replace("-", "−");
