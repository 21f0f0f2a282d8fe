// Draws the view. Anyone who can write under a root chooses the names, so they are only set as text.

const PAGE_ROWS = 100;
const MOST_BARS = 8;
const MOST_OPTIONS = 1000; // the largest; a search finds the others
const LEAST_COST = 0.0001; // that is written out

const byId = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const sum = (some, key) => some.reduce((total, run) => total + run[key], 0);
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function title(key, value) {
  return (key === "verdict" && VERDICTS.get(value)) || value || `(no ${key})`;
}

// A box's value has a "=" in front, since "" is both its "any" and a run's "none".
const option = (key, value) => new Option(title(key, value), `=${value}`);

function fillBox(key, values) {
  byId(key).replaceChildren(new Option("Any", ""), ...values.map((value) => option(key, value)));
}

function largest(some, key) {
  const values = totalsBy(some, key).slice(0, MOST_OPTIONS).map(({ value }) => value);
  return values.sort(new Intl.Collator("en", { numeric: true }).compare);
}

/** Sets a filter. A new owner drops a context in which they have no run. */
function choose(key, value) {
  const { context } = currentView();
  const isForeign = key === "owner" && value !== null &&
    !runs.some((run) => run.owner === value && run.context === context);
  changeView({ [key]: value, ...(isForeign && { context: null }) });
}

let ownerOfContexts;

function drawBoxes(view) {
  if (view.owner !== ownerOfContexts) {
    ownerOfContexts = view.owner;
    const theirs = runs.filter((run) => view.owner === null || run.owner === view.owner);
    fillBox("context", largest(theirs, "context"));
  }
  for (const key of FILTERS) {
    const [box, value] = [byId(key), view[key] === null ? "" : `=${view[key]}`];
    box.value = value;
    if (box.selectedIndex < 0) box.add(option(key, view[key]));
    box.value = value;
  }
  // Setting the box that is being typed in would move its caret.
  for (const key of ["search", "price"]) if (byId(key).value !== view[key]) byId(key).value = view[key];
}

/** NaN unless the text is plainly one number. */
function priceIn(text) {
  return new RegExp(`^${data.number}$`).test(text.trim()) ? Number(text.replace(",", ".")) : NaN;
}

function money(amount, currency) {
  if (Number.isNaN(amount)) return "-";
  if (amount > 0 && amount < LEAST_COST) return `< ${money(LEAST_COST, currency)}`;
  const cents = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  const number = amount.toLocaleString("en", amount > 0 && amount < 0.095 ? { maximumSignificantDigits: 2 } : cents);
  return currency.length > 1 ? `${number} ${currency}` : currency + number;
}

function drawFigures(view, found) {
  const trashed = found.filter((run) => run.verdict === "trash");
  const inPlace = found.filter((run) => run.verdict !== "trash");
  const going = found.filter((run) => run.verdict === "goes");
  for (const [id, some] of [["used", inPlace], ["freed", going], ["trashed", trashed]]) {
    byId(id).textContent = size(sum(some, "bytes"));
    byId(`${id}-detail`).textContent =
      `${plural(some.length, "run")}, ${plural(sum(some, "objects"), "object")}`;
  }
  const { currency = "", unit = "GB", unit_bytes: scale = 1e9 } = data.price ?? {};
  const price = priceIn(view.price);
  const cost = (bytes) => money((bytes / scale) * price, currency);
  const isUnclear = Number.isNaN(price) && view.price.trim() !== "";
  const needs = isUnclear ? "Write the price as 0.023, 0,023 or 1500" : "Needs a price";
  byId("price").ariaInvalid = isUnclear;
  const [billed, freed] = [sum(found, "bytes"), sum(going, "bytes")];
  const left = `${cost(billed - freed)} is left after the sweep`;
  const when = data.hasTrash ? "Once they have left the trash" : left;
  byId("price-unit").textContent = `${currency} per ${unit}`;
  byId("cost").textContent = cost(billed);
  byId("saving").textContent = cost(freed);
  byId("saving-detail").textContent = price >= 0 ? when : needs;
}

/** Sets a filter, or clears it if it is set. */
function toggle(view, key, value, className) {
  // The id must not equal a fragment, or the browser would scroll to it.
  const button = Object.assign(element("button", "", className), { id: `by-${key}-${value}` });
  button.setAttribute("aria-pressed", view[key] === value);
  button.onclick = () => choose(key, view[key] === value ? null : value);
  return button;
}

/** One group for each of these values, in their order. */
function inOrder(groups, values) {
  return values.map((value) => groups.find((g) => g.value === value) ?? { value, bytes: 0, parts: {} });
}

function drawLegend(view, groups) {
  const buttons = inOrder(groups, verdictsInUse).map(({ value, bytes }) => {
    const button = toggle(view, "verdict", value, `swatch ${value}`);
    button.textContent = `${VERDICTS.get(value)}: ${size(bytes)}`;
    return button;
  });
  byId("legend").replaceChildren(...buttons);
}

function drawChart(view, key, groups) {
  let shown = key === "age" ? inOrder(groups, agesInUse) : groups;
  let rest = [];
  if (key !== "age" && groups.length > MOST_BARS) {
    const chosen = groups.slice(MOST_BARS - 1).filter(({ value }) => value === view[key]);
    shown = [...groups.slice(0, MOST_BARS - 1 - chosen.length), ...chosen];
    rest = groups.filter((group) => !shown.includes(group));
  }
  const widest = Math.max(1, ...shown.map(({ bytes }) => bytes));
  const lines = shown.map(({ value, bytes, parts }) => {
    const bar = element("span", "", "bar");
    for (const [verdict, words] of VERDICTS) {
      if (!parts[verdict]) continue;
      const segment = bar.appendChild(element("span", "", verdict));
      segment.style.width = `${(100 * parts[verdict]) / widest}%`;
      segment.title = `${words}: ${size(parts[verdict])}`;
    }
    const [line, name] = [toggle(view, key, value, ""), title(key, value)];
    line.title = name;
    line.append(element("span", name, "name"), bar, element("span", size(bytes), "number"));
    return line;
  });
  if (rest.length) {
    const line = element("div"); // without a bar, which would dwarf the others
    const total = element("span", size(sum(rest, "bytes")), "number");
    line.append(element("span", `(${count(rest.length)} others)`, "name"), element("span"), total);
    lines.push(line);
  }
  byId(`by-${key}`).replaceChildren(...lines);
}

function tableRow(run) {
  const line = element("tr");
  for (const [name, [, , isNumber]] of COLUMNS) {
    const look = isNumber ? "number" : name === "verdict" ? `swatch ${run.verdict}` : "";
    line.appendChild(element("td", cellText(run, name), look)).dataset.column = name;
  }
  if (run.command) line.lastChild.append(copyable(commandOf(run)));
  return line;
}

function copyable(text) {
  const [box, code, button] = [element("div", "", "command"), element("code", text), element("button")];
  button.ariaLabel = "Copy the command";
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    // navigator.clipboard is missing where the page is served without TLS.
    button.classList.toggle("copied", document.execCommand("copy"));
  };
  button.onblur = () => button.classList.remove("copied");
  box.append(code, button);
  return box;
}

function drawTable(view, found) {
  const pages = Math.max(1, Math.ceil(found.length / PAGE_ROWS));
  const page = Math.min(Math.max(parseInt(view.page, 10) || 1, 1), pages);
  const first = (page - 1) * PAGE_ROWS;
  const some = found.slice(first, first + PAGE_ROWS);
  byId("runs").replaceChildren(...some.map(tableRow));
  const range = `${count(first + 1)}–${count(first + some.length)} of ${count(found.length)}`;
  const text = some.length ? `${range}, ${size(sum(found, "bytes"))}` : "No runs";
  for (const shown of all(".shown")) shown.textContent = text;
  for (const button of all("[data-step]")) {
    const next = page + Number(button.dataset.step);
    const exists = next >= 1 && next <= pages;
    button.setAttribute("aria-disabled", !exists); // `disabled` would lose the keyboard's place
    button.onclick = () => {
      if (!exists) return;
      changeView({ page: String(next) });
      if (!button.closest("#below")) return;
      byId("table").focus();
      byId("table").scrollIntoView();
    };
  }
}

function drawHeadings(by, descending) {
  for (const [name, [, , isNumber]] of COLUMNS) {
    const button = byId(`sort-${name}`);
    const order = descending ? "descending" : "ascending";
    button.parentNode.ariaSort = name === by ? order : null;
    const sign = (name === by ? !descending : isNumber) ? "-" : "";
    button.onclick = () => changeView({ sort: sign + name });
  }
}

let lastSort = {};

function draw() {
  const [view, focused] = [currentView(), document.activeElement?.id];
  const sort = COLUMNS.has(view.sort.replace(/^-/, "")) ? view.sort : DEFAULTS.sort;
  const [by, descending] = [sort.replace(/^-/, ""), sort.startsWith("-")];
  if (sort !== lastSort.sort) lastSort = { sort, runs: sorted(COLUMNS.get(by)[1], descending) };
  const searched = search(lastSort.runs, view.search);
  const found = filter(searched, view);
  // A chart ignores its own filter, so that its other bars can still be chosen.
  const groups = (key) => totalsBy(filter(searched, view, key), key);
  drawBoxes(view);
  drawFigures(view, found);
  drawLegend(view, groups("verdict"));
  for (const key of ["age", "owner", "context"]) drawChart(view, key, groups(key));
  drawHeadings(by, descending);
  drawTable(view, found);
  const part = found.length < runs.length ? `${count(found.length)} of ${plural(runs.length, "run")}` : "all runs";
  byId("part").textContent = `The figures below are for ${part}.`;
  if (focused) byId(focused)?.focus({ preventScroll: true }); // the charts' buttons are new
}

function start() {
  byId("about").textContent = `${data.roots.join(", ")} at ${data.made}. Nothing was deleted.`;
  const passedOver = `Directories not recognised as runs, and not counted: ${count(data.passedOver)}.`;
  const notes = data.passedOver ? [...data.notes, passedOver] : data.notes;
  byId("advice").append(...data.advice.map((text) => element("li", text)));
  byId("problems").append(...data.problems.map((text) => element("li", text)));
  byId("notes").append(...notes.map((text) => element("li", text)));
  if (data.hasTrash) byId("freed-title").textContent = "The next sweep trashes";
  byId("trash").hidden = !data.hasTrash && !verdictsInUse.includes("trash");
  byId("charts").open = matchMedia("(width > 800px)").matches; // on a phone they hide the runs

  fillBox("verdict", verdictsInUse);
  fillBox("age", agesInUse);
  fillBox("owner", largest(runs, "owner"));
  for (const key of FILTERS) {
    byId(key).onchange = ({ target }) => choose(key, target.value ? target.value.slice(1) : null);
  }
  byId("search").oninput = ({ target }) => changeView({ search: target.value }, "search");
  byId("price").oninput = ({ target }) => changeView({ price: target.value, page: currentView().page }, "price");
  byId("clear").onclick = () => changeView({ ...DEFAULTS, price: currentView().price });
  for (const [name, [text, , isNumber]] of COLUMNS) {
    const heading = byId("columns").appendChild(element("th", "", isNumber ? "number" : ""));
    heading.dataset.column = name;
    heading.appendChild(element("button", text)).id = `sort-${name}`;
  }
  addEventListener("popstate", draw);
  draw();
}

const verdictsInUse = [...VERDICTS.keys()].filter((key) => runs.some((run) => run.verdict === key));
const agesInUse = [...AGES.map(([, name]) => name), ...(runs.some((run) => !run.age) ? [""] : [])];
start();
