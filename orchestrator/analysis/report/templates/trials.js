// Sorts and filters the table of trials. Only one page of rows is ever in the document.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const { columns, rows, kinds } = JSON.parse(byId("trial-data").textContent);
const key = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const text = (cell) => String(Array.isArray(cell) ? cell[1] : (cell ?? ""));
const texts = rows.map((row) => row.map(text).join("\t").toLowerCase());
const tests = {
  "<=": (a, b) => a <= b, ">=": (a, b) => a >= b, "<": (a, b) => a < b, ">": (a, b) => a > b,
  "!=": (a, b) => a !== b, "=": (a, b) => a === b, "==": (a, b) => a === b,
};
const UNITS = { kb: 2 ** 10, mb: 2 ** 20, gb: 2 ** 30, tb: 2 ** 40, us: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600 };
const amount = (typed) => {
  const [, count, unit] = typed.match(/^(.*?) ?([a-z]*)$/);
  return count === "" ? NaN : Number(count) * (unit ? UNITS[unit] : 1);
};
// A watched page reloads itself, so the view is kept in the history's entry.
const view = history.state ?? { column: 0, sign: 1, page: 0, filter: "", kind: null };

function condition(term) {
  const [, name, relation, wanted] = term.match(/^(.+?)\s*(<=|>=|!=|==|<|>|=)\s*(.+)$/) ?? [];
  const column = columns.findIndex((own) => own.toLowerCase() === name);
  if (column < 0) return (row) => texts[row[0]].includes(term);
  return ({ [column]: cell }) => {
    const numeric = typeof key(cell) === "number" && !isNaN(amount(wanted));
    const pair = numeric ? [key(cell), amount(wanted)] : [text(cell).toLowerCase(), wanted];
    return cell !== null && tests[relation](...pair);
  };
}

function compare(one, other) {
  const [a, b] = [key(one[view.column]), key(other[view.column])];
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
  const terms = view.filter.toLowerCase().split(/,\s+|,(?=[^,]*[<>=])/).map((term) => term.trim()).filter(Boolean);
  const conditions = terms.map(condition);
  if (view.kind !== null) conditions.push((row) => kinds[row[0]] === view.kind);
  const kept = rows.filter((row) => conditions.every((holds) => holds(row))).sort(compare);
  const first = view.page * PAGE, page = kept.slice(first, first + PAGE);
  const line = (row) => element("tr", row.map((cell) => element("td", [text(cell)])));
  byId("trials").tBodies[0].replaceChildren(...page.map(line));
  heads.forEach((head, column) => {
    head.ariaSort = column !== view.column ? "none" : view.sign > 0 ? "ascending" : "descending";
  });
  const which = view.kind === null ? "trials" : "trials that failed in that way";
  byId("count").textContent = `${first + !!page.length}–${first + page.length} of ${kept.length} ${which}`;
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
const reload = () => document.activeElement === byId("filter") || location.reload();
if (document.body.dataset.watched) setInterval(reload, 5000);
