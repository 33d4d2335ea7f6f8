"use strict";

// The page is complete without this script, which adds the filters, the details and the keys.

const byId = (id) => document.getElementById(id);
const matrix = byId("matrix");
const columnHeads = [...byId("columns").cells];
const placeHeads = [...byId("places").cells].map((head) => ({ head, span: head.colSpan }));
const detailLabels = [...byId("rows").querySelectorAll("thead th")].map((head) => head.textContent);
const detailList = byId("detail").querySelector("dl");

// Each principal's line of the matrix, with its marks and what each can be found by.
const principals = [...matrix.tBodies[0].rows].map((line) => ({
  line,
  marks: [...line.querySelectorAll("a")].map((link) => {
    const details = detailsOf(link);
    return { link, details, column: link.parentElement.cellIndex, text: searchText(details) };
  }),
}));

function detailsOf(link) {
  return byId(link.hash.slice(1));
}

function searchText(element) {
  const parts = [];
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    parts.push(walker.currentNode.data);
  }
  return parts.join(" ").toLowerCase();
}

function wordsOf(input) {
  return input.value.toLowerCase().split(/\s+/).filter(Boolean);
}

function hasAll(text, words) {
  return words.every((word) => text.includes(word));
}

// filterColumns returns, for each column, whether it is shown.
function filterColumns() {
  const words = wordsOf(byId("where"));
  // A place whose clusters were not listed may have the cluster that is looked for, so it stays.
  const shown = columnHeads.map(
    (head, column) => column === 0 || head.hasAttribute("data-unlisted") || hasAll(head.title.toLowerCase(), words),
  );
  for (const line of [byId("columns"), ...matrix.tBodies[0].rows]) {
    [...line.cells].forEach((cell, column) => cell.toggleAttribute("hidden", !shown[column]));
  }
  fitPlaceHeads(shown);
  return shown;
}

function fitPlaceHeads(columnShown) {
  let first = 0;
  for (const { head, span } of placeHeads) {
    const shown = columnShown.slice(first, first + span).filter(Boolean).length;
    head.hidden = shown === 0;
    head.colSpan = Math.max(shown, 1);
    first += span;
  }
}

function filter() {
  const columnShown = filterColumns();
  const words = wordsOf(byId("find"));
  const kind = byId("show").value;
  let found = 0;
  for (const { line, marks } of principals) {
    let anyMatches = false;
    for (const { link, details, column, text } of marks) {
      const matches = columnShown[column] && link.classList.contains(kind) && hasAll(text, words);
      link.classList.toggle("unmatched", !matches);
      details.hidden = !matches;
      anyMatches ||= matches;
    }
    line.hidden = !anyMatches;
    if (anyMatches) {
      found++;
    }
  }
  byId("count").value = `${found} of ${principals.length} principals`;
  byId("nobody").hidden = found > 0;
  if (matrix.querySelector(".chosen.unmatched")) {
    clearDetails();
  }
  setTabStop(matchingMarks(matrix)[0]);
}

function clearFilters() {
  byId("find").value = "";
  byId("where").value = "";
  byId("show").value = "access";
  filter();
}

function matchingMarks(parent) {
  return [...parent.querySelectorAll("a:not(.unmatched)")];
}

// The matrix is one stop for the Tab key, not thousands.
function setTabStop(link) {
  matrix.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  link?.setAttribute("tabindex", "0");
}

function clearDetails() {
  matrix.querySelector(".chosen")?.classList.remove("chosen");
  detailList.replaceChildren();
  detailList.hidden = true;
}

function showDetails(link) {
  clearDetails();
  link.classList.add("chosen");
  setTabStop(link);
  for (const cell of detailsOf(link).cells) {
    const label = document.createElement("dt");
    label.textContent = detailLabels[cell.cellIndex];
    const value = document.createElement("dd");
    value.append(...cell.cloneNode(true).childNodes);
    detailList.append(label, value);
  }
  detailList.hidden = false;
}

// markBeside is the next mark to the right if step is 1, and to the left if it is -1.
function markBeside(link, step) {
  const marks = matchingMarks(link.closest("tr"));
  return marks[marks.indexOf(link) + step];
}

// markInNextLine is the nearest mark in the line below if step is 1, and above if it is -1.
function markInNextLine(link, step) {
  const lines = principals.map(({ line }) => line).filter((line) => !line.hidden);
  const next = lines[lines.indexOf(link.closest("tr")) + step];
  if (!next) {
    return undefined;
  }
  const distance = (mark) => Math.abs(mark.parentElement.cellIndex - link.parentElement.cellIndex);
  return matchingMarks(next).sort((a, b) => distance(a) - distance(b))[0];
}

const moves = {
  ArrowLeft: (link) => markBeside(link, -1),
  ArrowRight: (link) => markBeside(link, 1),
  ArrowUp: (link) => markInNextLine(link, -1),
  ArrowDown: (link) => markInNextLine(link, 1),
};

matrix.addEventListener("keydown", (event) => {
  const move = moves[event.key];
  const isBrowsersShortcut = event.altKey || event.ctrlKey || event.metaKey;
  if (move && !isBrowsersShortcut) {
    event.preventDefault();
    move(event.target)?.focus();
  }
});

for (const type of ["click", "focusin"]) {
  matrix.addEventListener(type, (event) => {
    if (event.target.matches("a")) {
      event.preventDefault();
      showDetails(event.target);
    }
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    clearDetails();
  }
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    byId("find").focus();
  }
});

byId("filters").addEventListener("input", filter);
byId("clear").addEventListener("click", clearFilters);

for (const link of matrix.querySelectorAll("a")) {
  link.tabIndex = -1;
}
document.body.classList.add("scripted");
filter();
