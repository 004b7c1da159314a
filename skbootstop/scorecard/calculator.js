"use strict";
// Everything that comes from the card is set as text, and never as markup.
const { card, knots } = JSON.parse(document.getElementById("card").textContent);
const result = document.getElementById("result");
const DAY = 86400000;
const largest = Math.max(
  1e-300,
  ...card.terms.flatMap((term) => [...term.values, term.gap, term.other || 0].map(Math.abs)),
);

function add(parent, name, className = "", text = "") {
  const element = parent.appendChild(document.createElement(name));
  return Object.assign(element, { className, textContent: text });
}

function figure(value) {
  return String(Number(value.toPrecision(4)));
}

// A comma is refused, since "1,250" means one thing here and another there.
function readNumber(text) {
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN;
}

// Date.parse alone would take 30 February for a day in March.
function readDate(text) {
  const time = /^\d{4}-\d\d-\d\d(T\d\d:\d\d)?$/.test(text)
    ? Date.parse(text.includes("T") ? `${text}Z` : text)
    : NaN;
  return time === time && new Date(time).toISOString().startsWith(text) ? time / DAY : NaN;
}

function interpolate(term, x) {
  const next = term.knots.findIndex((knot) => knot > x);
  if (next <= 0) return term.values[next ? term.values.length - 1 : 0];
  const share = (x - term.knots[next - 1]) / (term.knots[next] - term.knots[next - 1]);
  return term.values[next - 1] + share * (term.values[next] - term.values[next - 1]);
}

// Returns what a field adds, or NaN, and any message about it.
function contribute(term, text) {
  if (text === "") return [term.gap, ""];
  if (term.kind === "label") return [[...term.values, term.other][Number(text)], ""];
  const x = term.kind === "date" ? readDate(text) : readNumber(text);
  if (!Number.isFinite(x)) {
    const example = term.kind === "date" ? "2024-01-31" : "12.5";
    return [NaN, `This is not a ${term.kind}. Write it as in ${example}, or leave it empty.`];
  }
  const isOutside = x < term.knots[0] || x > term.knots[term.knots.length - 1];
  const note = "This is outside the range, and counts as the nearest end. Check the unit.";
  return [interpolate(term, x), isOutside ? note : ""];
}

function describe(sum) {
  const target = card.target || "y";
  const percent = (chance) => `${(100 * chance).toFixed(1)}%`;
  if (card.task === "number") {
    const [floor, ceiling] = card.limits;
    const keep = (value) => Math.min(Math.max(value, floor ?? -Infinity), ceiling ?? Infinity);
    const [low, high] = card.interval.map((reach) => figure(keep(keep(sum) + reach)));
    return `Predicted ${target}: ${figure(keep(sum))}\n90% interval: ${low} to ${high}`;
  }
  if (card.task === "classes") {
    const label = card.classes[card.positive];
    return `Chance that ${target} is ${label}: ${percent(1 / (1 + Math.exp(-sum)))}`;
  }
  const risks = card.baseline.map((chance) => percent(1 - chance ** Math.exp(sum)));
  return card.times.map((time, k) => `Risk of the event by time ${time}: ${risks[k]}`).join("\n");
}

function makeField(term, k) {
  const row = add(document.getElementById("fields"), "div", "field");
  const label = add(row, "label", "", term.name);
  const input = add(row, term.kind === "label" ? "select" : "input");
  label.htmlFor = input.id = `field-${k}`;
  if (term.kind === "label") {
    input.add(new Option("(missing)", ""));
    [...term.labels, "(any other)"].forEach((text, i) => input.add(new Option(text, i)));
  } else {
    add(label, "div", "note", `${knots[k][0]} to ${knots[k][knots[k].length - 1]}`);
    input.autocomplete = "off";
  }
  const amount = add(row, "span", "note");
  const bar = add(add(row, "div", "track"), "div", "bar");
  return { term, input, amount, bar, message: add(row, "div", "message") };
}

function show({ term, input, amount, bar, message }) {
  const [value, note] = contribute(term, input.value.trim());
  const width = (50 * Math.abs(value || 0)) / largest;
  message.textContent = note;
  input.setAttribute("aria-invalid", Number.isNaN(value));
  amount.textContent = Number.isNaN(value) ? "" : `Adds ${figure(value)}`;
  bar.classList.toggle("up", value > 0);
  Object.assign(bar.style, { width: `${width}%`, left: `${value > 0 ? 50 : 50 - width}%` });
  return value;
}

const fields = card.terms.map(makeField);

function update() {
  const sum = fields.map(show).reduce((total, value) => total + value, card.intercept);
  result.dataset.sum = sum;
  result.textContent = Number.isNaN(sum) ? "Correct the marked field first." : describe(sum);
}

document.addEventListener("input", update);
document.addEventListener("change", update);
update();
