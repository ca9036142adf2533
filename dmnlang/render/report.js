// The report's graph explorer. Users' text is only ever assigned to textContent, never parsed as markup.
"use strict";

const { variables, links, boxes, connectors, target, hasCases } = JSON.parse(document.getElementById("graph-data").textContent);
const search = document.getElementById("search");
const matchList = document.getElementById("matches");
const panel = document.getElementById("panel");
const viewport = document.getElementById("viewport");
const boxElements = [...document.querySelectorAll("#boxes > path")];
const connectorElements = [...document.querySelectorAll("#connectors > path")];
const arrowheadElements = [...document.querySelectorAll("#arrowheads > path")];
const MAX_MATCHES = 12;
const MIN_READABLE_SCALE = 0.9; // pixels per point
const INITIALLY_OPEN_TABLES = 2;

function createElement(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function createVariableButton(node) {
  const button = createElement("button", variables[node].display, "variable");
  button.title = variables[node].name;
  button.dataset.node = node;
  return button;
}

function formatShare(share) {
  return `${Math.round(100 * share)}%`;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Return a caption and a table: the shares of variable `node` within each state of the link's other end. */
function createCrossTable(link, node) {
  const isTransposed = link.ends[0] === node;
  const other = link.ends[isTransposed ? 1 : 0];
  const counts = isTransposed ? link.counts[0].map((_, column) => link.counts.map((row) => row[column])) : link.counts;
  const columns = variables[node].states.map((_, column) => column).filter((column) => counts.some((row) => row[column]));
  const overall = variables[node].states.map((_, column) => sum(counts.map((row) => row[column])));
  const table = createElement("table");
  const titles = ["", ...columns.map((column) => variables[node].states[column]), ...(hasCases ? ["cases"] : [])];
  table.createTHead().insertRow().append(...titles.map((title) => createElement("th", title, "n")));
  const body = table.createTBody();
  for (const [index, row] of [...counts, overall].entries()) {
    const total = sum(row);
    if (!total) continue;
    const tableRow = body.insertRow();
    tableRow.append(createElement("th", variables[other].states[index] ?? "all", row === overall ? "faint" : ""));
    for (const column of columns) {
      const cell = tableRow.appendChild(createElement("td", formatShare(row[column] / total), "n"));
      const excess = row[column] / total - overall[column] / sum(overall);
      const opacity = Math.min(Math.abs(excess) * 1.2, 0.55);
      cell.style.background = excess > 0 ? `rgb(31 111 192 / ${opacity})` : `rgb(212 80 10 / ${opacity})`;
    }
    if (hasCases) tableRow.append(createElement("td", Math.round(total).toLocaleString("en"), "n faint"));
  }
  const wrapper = createElement("div", "", "table");
  wrapper.append(table);
  const caption = `Rows: ${variables[other].display}. Columns: shares of ${variables[node].display}.`;
  return [createElement("p", caption, "faint"), wrapper];
}

function createNeighborEntry(link, node, rank) {
  const entry = createElement("details", "", "neighbor");
  entry.open = rank < INITIALLY_OPEN_TABLES;
  const summary = entry.appendChild(createElement("summary"));
  summary.append(createVariableButton(link.ends.find((end) => end !== node)), " ", createElement("span", link.summary, "faint"));
  entry.append(...(link.counts ? createCrossTable(link, node) : [createElement("p", "The table is too large to show.")]));
  return entry;
}

/** Dim every box outside `nodes`, and every connector that does not end at `selected`. */
function highlightNodes(nodes, selected) {
  boxElements.forEach((element, index) => {
    const isDimmed = nodes !== null && !nodes.has(boxes[index]);
    element.classList.toggle("selected", boxes[index] === selected);
    for (const part of [element, ...document.querySelectorAll(`[id^="text-${index}-"]`)]) {
      part.classList.toggle("dimmed", isDimmed);
    }
  });
  connectors.forEach((ends, index) => {
    for (const element of [connectorElements[index], arrowheadElements[index]]) {
      element?.classList.toggle("dimmed", nodes !== null && !ends.includes(selected));
      element?.classList.toggle("incident", ends.includes(selected));
    }
  });
}

/** Fill the panel for variable `node`, and return it with its neighbors. */
function showNeighbors(node) {
  const variable = variables[node];
  const incident = links.filter((link) => link.ends.includes(node));
  const count = incident.length ? `${incident.length} neighbor${incident.length > 1 ? "s, strongest first" : ""}` : "No links";
  panel.replaceChildren(
    createElement("h3", variable.name),
    ...(variable.label ? [createElement("p", variable.label)] : []),
    createElement("p", `${count}.`, "faint"),
    ...incident.map((link, rank) => createNeighborEntry(link, node, rank)),
  );
  panel.scrollTop = 0;
  return new Set([node, ...incident.flatMap((link) => link.ends)]);
}

function selectVariable(node) {
  highlightNodes(showNeighbors(node), node);
  matchList.replaceChildren();
  if (boxes.includes(node)) revealBox(boxElements[boxes.indexOf(node)]);
}

/** Scroll a box to the middle of the viewport, at full size if the fitted graph is too small to read. */
function revealBox(element) {
  if (element.getScreenCTM().a < MIN_READABLE_SCALE) document.querySelector("#graph figure input").checked = true;
  const [box, frame] = [element, viewport].map((part) => part.getBoundingClientRect());
  viewport.scrollBy(box.x - frame.x + (box.width - frame.width) / 2, box.y - frame.y + (box.height - frame.height) / 2);
}

/** Return the variables whose name or label contains every word of the search, an exact name first. */
function findMatches() {
  const query = search.value.trim().toLowerCase();
  const words = query.split(/\s+/);
  const isExact = (node) => variables[node].name.toLowerCase() === query;
  return [...variables.keys()]
    .filter((node) => words.every((word) => `${variables[node].name} ${variables[node].label}`.toLowerCase().includes(word)))
    .sort((a, b) => isExact(b) - isExact(a));
}

search.addEventListener("input", () => {
  const matches = search.value.trim() ? findMatches() : null;
  highlightNodes(matches && new Set(matches), null);
  matchList.replaceChildren(...(matches ?? []).slice(0, MAX_MATCHES).map(createVariableButton));
  if (matches?.length > MAX_MATCHES) matchList.append(`and ${matches.length - MAX_MATCHES} more`);
  if (matches?.length === 0) matchList.append("No variable matches.");
});

search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") matchList.querySelector("button")?.click();
});

document.addEventListener("click", (event) => {
  const source = event.target.closest("[data-node]");
  if (source) {
    event.preventDefault();
    if (!source.closest("#explorer")) document.getElementById("explorer").scrollIntoView();
    selectVariable(Number(source.dataset.node));
  } else if (event.target.closest("#viewport")) {
    highlightNodes(null, null);
  }
});

boxElements.forEach((element, index) => {
  element.dataset.node = boxes[index];
  element.appendChild(document.createElementNS(element.namespaceURI, "title")).textContent = variables[boxes[index]].name;
});
for (const element of connectorElements) element.style.setProperty("--width", `${parseFloat(element.style.strokeWidth) || 1}px`);
if (target !== null) showNeighbors(target);
document.documentElement.classList.add("scripted");
