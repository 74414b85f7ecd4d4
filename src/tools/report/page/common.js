// Making elements and wording numbers. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

/** `text` with control and direction-changing characters spelt out. */
function printable(text) {
  return String(text).replace(
    /[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (letter) => {
      const code = letter.charCodeAt(0).toString(16).padStart(2, "0");
      return (code.length > 2 ? "\\u" : "\\x") + code;
    },
  );
}

/** Replaces the children. Arrays are flattened, and false and null are left out. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null)
      parent.append(child instanceof Node ? child : printable(child));
  }
  return parent;
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, printable(value));
  }
  return fill(element, children);
}

const html = (tag, attributes, ...children) =>
  dress(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const link = (text, action) => html("button", { class: "link", onclick: action }, text);
const faint = (...children) => html("span", { class: "faint" }, children);
const code = (...children) => html("code", {}, children);

/** Rows of a description list. One without a description is left out. */
function terms(rows) {
  return rows
    .filter(([, description]) => description && description.length !== 0)
    .map(([term, description]) => [html("dt", {}, term), html("dd", {}, description)]);
}

/** The first `most` of `items`, and a link that shows the rest. */
function someOf(items, most, show) {
  const list = html("div", { class: "list" }, items.slice(0, most).map(show));
  if (items.length > most) {
    list.append(link(`and ${count(items.length - most)} more`, () => fill(list, items.map(show))));
  }
  return list;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const largest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), 0);

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (number) =>
  Number(number.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const duration = (ms) =>
  ms < 1 ? `${rounded(ms * 1e3)} µs` : ms < 1e3 ? `${rounded(ms)} ms` : `${rounded(ms / 1e3)} s`;
const errorText = (error) =>
  error === 0 ? "0" : Number.isFinite(error) ? error.toExponential(1) : "∞";
const shortened = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function withPrefix(number, unit) {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(number) / 3)));
  return `${rounded(number / 1000 ** power)} ${["", "k", "M", "G", "T", "P"][power]}${unit}`;
}
const bytes = (number) => withPrefix(number, "B");
