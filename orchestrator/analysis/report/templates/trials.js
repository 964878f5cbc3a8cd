// Sorts and filters the table of trials. Only one page of rows is ever in the document.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const { columns, rows, kinds } = JSON.parse(byId("trial-data").textContent);
// A cell is null, a text, a number, or a pair: a number to sort by, and its text.
const key = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const text = (cell) => String(Array.isArray(cell) ? cell[1] : (cell ?? ""));
const idOf = (row) => row[0];
const searchable = rows.map((row) => row.map(text).join("\t").toLowerCase());
const RELATIONS = {
  "<=": (a, b) => a <= b, ">=": (a, b) => a >= b, "<": (a, b) => a < b, ">": (a, b) => a > b,
  "!=": (a, b) => a !== b, "=": (a, b) => a === b, "==": (a, b) => a === b,
};
const UNITS = { kb: 2 ** 10, mb: 2 ** 20, gb: 2 ** 30, tb: 2 ** 40, us: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600 };

// Reads a number with or without a unit, like `64 mb`. Anything else is NaN.
function amount(typed) {
  const [, count, unit] = typed.match(/^(.*?) ?([a-z]*)$/);
  return count === "" ? NaN : Number(count) * (unit ? UNITS[unit] : 1);
}

// A watched page reloads itself, so the view is kept in the history's entry.
const view = history.state ?? { column: 0, sign: 1, page: 0, filter: "", kind: null };

// Makes a test of rows from a comparison like `n >= 2`, or from text to search for.
function condition(term) {
  const [, name, relation, wanted] = term.match(/^(.+?)\s*(<=|>=|!=|==|<|>|=)\s*(.+)$/) ?? [];
  const column = columns.findIndex((heading) => heading.toLowerCase() === name);
  if (column < 0) return (row) => searchable[idOf(row)].includes(term);
  const holds = RELATIONS[relation];
  const number = amount(wanted);
  return (row) => {
    const cell = row[column];
    if (cell === null) return false;
    if (typeof key(cell) === "number" && !isNaN(number)) return holds(key(cell), number);
    return holds(text(cell).toLowerCase(), wanted);
  };
}

function filtered() {
  // A comma ends a term if a space or another comparison follows it.
  const terms = view.filter.toLowerCase().split(/,\s+|,(?=[^,]*[<>=])/);
  const conditions = terms.map((term) => term.trim()).filter(Boolean).map(condition);
  if (view.kind !== null) conditions.push((row) => kinds[idOf(row)] === view.kind);
  return rows.filter((row) => conditions.every((holds) => holds(row)));
}

// Empty cells go last, in either direction.
function compare(one, other) {
  const a = key(one[view.column]);
  const b = key(other[view.column]);
  if (a === null || b === null) return (a === null) - (b === null);
  const numeric = typeof a === "number" && typeof b === "number";
  return view.sign * (numeric ? a - b : String(a).localeCompare(String(b)));
}

function element(tag, content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

function show(changes) {
  Object.assign(view, { page: 0 }, changes);
  const kept = filtered().sort(compare);
  const first = view.page * PAGE;
  const page = kept.slice(first, first + PAGE);
  const line = (row) => element("tr", row.map((cell) => element("td", [text(cell)])));
  byId("trials").tBodies[0].replaceChildren(...page.map(line));
  const direction = view.sign > 0 ? "ascending" : "descending";
  heads.forEach((head, column) => {
    head.ariaSort = column === view.column ? direction : "none";
  });
  const which = view.kind === null ? "trials" : "trials that failed in that way";
  const from = page.length ? first + 1 : first;
  byId("count").textContent = `${from}–${first + page.length} of ${kept.length} ${which}`;
  byId("filter").value = view.filter;
  byId("earlier").disabled = !first;
  byId("later").disabled = first + PAGE >= kept.length;
  try { history.replaceState(view, ""); } catch { /* a sandboxed frame has no history */ }
}

const heads = columns.map((name, column) => {
  const button = element("button", [name]);
  button.onclick = () => show({ column, sign: column === view.column ? -view.sign : 1 });
  return element("th", [button]);
});
byId("trials").tHead.append(element("tr", heads));
byId("filter").oninput = ({ target }) => show({ filter: target.value, kind: null });
byId("all").onclick = () => show({ filter: "", kind: null });
byId("earlier").onclick = () => show({ page: view.page - 1 });
byId("later").onclick = () => show({ page: view.page + 1 });
for (const button of document.querySelectorAll("[data-kind]")) {
  button.onclick = () => {
    show({ filter: "", kind: Number(button.dataset.kind) });
    byId("filter").scrollIntoView();
  };
}
show({ page: view.page });

function reloadUnlessTyping() {
  if (document.activeElement !== byId("filter")) location.reload();
}
if (document.body.dataset.watched) setInterval(reloadUnlessTyping, 5000);
