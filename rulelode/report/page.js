"use strict";
const PAGE = 100;
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const rows = JSON.parse(find("#rows").textContent).map((cells) => ({ cells, words: cells.flat().join(" ").toLowerCase() }));
const view = { column: -1, direction: 1, size: PAGE };

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function spelt(number, column) {
  if (["support", "confidence"].includes(column)) return `${+(100 * number).toPrecision(3)}%`;
  const isLarge = Number.isInteger(number) || Math.abs(number) >= 1000;
  return number.toLocaleString("en", isLarge ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function inOrder(first, second) {
  const [a, b] = [first.cells[view.column], second.cells[view.column]];
  if (a === null || b === null) return (a === null) - (b === null);
  return view.direction * (typeof a === "number" ? a - b : String(a).localeCompare(String(b)));
}

function showRows() {
  const words = find("#search").value.toLowerCase().split(/\s+/);
  const found = rows.filter((row) => words.every((word) => row.words.includes(word)));
  if (view.column >= 0) found.sort(inOrder);
  find("tbody").replaceChildren();
  for (const { cells } of found.slice(0, view.size)) {
    const line = add(find("tbody"), "tr");
    cells.forEach((cell, place) => {
      if (typeof cell === "number") return add(line, "td", spelt(cell, data.columns[place]), "number");
      if (!Array.isArray(cell)) return add(line, "td", cell ?? "");
      const box = add(line, "td", cell.length ? "" : "all rows");
      cell.forEach((item) => box.append(add(box, "span", item, "item"), " "));
    });
  }
  find("#count").textContent = `${spelt(found.length)} of ${spelt(rows.length)}`;
  find("#more").hidden = found.length <= view.size;
}

document.title = find("h1").textContent = data.title;
find("#rules h2").textContent = `The ${data.noun}`;
find("#left-out").textContent = data.leftOut;
for (const [name, value] of data.facts) {
  const fact = add(find("#facts"), "div");
  add(fact, "dt", name);
  add(fact, "dd", value);
}
data.columns.forEach((name, place) => {
  const heading = add(find("thead tr"), "th", "", rows.some((row) => typeof row.cells[place] === "number") ? "number" : "");
  add(heading, "button", name);
  heading.addEventListener("click", () => {
    Object.assign(view, { direction: view.column === place ? -view.direction : 1, column: place });
    document.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", view.direction > 0 ? "ascending" : "descending");
    showRows();
  });
});
find("#search").addEventListener("input", () => showRows((view.size = PAGE)));
find("#more").addEventListener("click", () => showRows((view.size += 5 * PAGE)));
showRows();

// Every card is in place before any is drawn, so that each has its final width.
const places = data.charts.map((chart) => {
  const card = Object.assign(add(find("#charts"), "section", "", chart.wide ? "wide" : ""), { id: chart.name });
  add(card, "h2", chart.title);
  add(card, "p", chart.caption, "caption");
  return add(card, "div");
});
const config = { responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["lasso2d", "select2d"] };
data.charts.forEach((chart, place) => Plotly.newPlot(places[place], chart.data, chart.layout, config));
