"use strict";
// The runs, and how they are filtered, searched and sorted. Nothing here draws.

const HOUR = 3600;
const DAY = 24 * HOUR;
const VERDICTS = new Map([
  ["goes", "Goes at the next sweep"],
  ["due", "Due, but held back"],
  ["waits", "Not due yet"],
  ["kept", "Kept by the rules"],
  ["protected", "Pinned or in use"],
  ["unreadable", "Unreadable, so kept"],
  ["trash", "In the trash"],
]);
const AGES = [
  [HOUR, "under 1 hour"], [DAY, "1-24 hours"], [3 * DAY, "1-3 days"], [7 * DAY, "3-7 days"],
  [14 * DAY, "7-14 days"], [30 * DAY, "14-30 days"], [90 * DAY, "30-90 days"],
  [Infinity, "over 90 days"],
];
// The exact filters. Each is a key of a run, a key of the fragment, and the id of a box.
const FILTERS = ["verdict", "owner", "age", "context"];

const count = new Intl.NumberFormat("en").format;
// By the name in the fragment: the title, the key to sort by, and how a number is written.
const COLUMNS = new Map([
  ["run", ["Run", "name"]],
  ["size", ["Size", "bytes", size]],
  ["verdict", ["Verdict", "words"]],
  ["goes", ["Goes", "goesAt"]],
  ["owner", ["Owner", "owner"]],
  ["age", ["Age", "seconds", duration]],
  ["state", ["State", "state"]],
  ["objects", ["Objects", "objects", count]],
  ["notes", ["Notes", "notes"]],
]);
// What a search reads besides the names: keys of a run, and columns.
const PROSE = ["words", "goes", "state", "notes", "command", "quoted"];
const FIGURES = ["size", "age", "objects"];

function size(bytes) {
  const units = [["PB", 1e15], ["TB", 1e12], ["GB", 1e9], ["MB", 1e6], ["kB", 1e3]];
  const [unit, scale] = units.find(([, scale]) => bytes >= scale) ?? [];
  return unit ? `${(bytes / scale).toFixed(1)} ${unit}` : `${bytes} B`;
}

function duration(seconds) {
  if (seconds === null) return "-";
  const units = [["d", DAY], ["h", HOUR], ["m", 60]];
  const [unit, scale] = units.find(([, scale]) => seconds >= scale) ?? ["s", 1];
  return Number((seconds / scale).toFixed(1)) + unit;
}

function cellText(run, name) {
  const [, key, format] = COLUMNS.get(name);
  return format ? format(run[key]) : run[name === "goes" ? name : key];
}

/** The command that keeps a run. Its URL comes already quoted, if the shell needs that. */
const commandOf = (run) => run.command.replace("{}", () => run.quoted || folders[run.root] + run.path);

const data = JSON.parse(document.getElementById("data").textContent);
const folders = data.roots.map((url) => url.replace(/\/?$/, "/"));
const addresses = folders.map(address);
const runs = data.runs.map(([root, path, seconds, objects, bytes, goesAt, ...numbers]) => {
  const [context, owner, state, reason, goes, notes, command, quoted] = numbers.map((n) => data.texts[n]);
  const [verdict, words] = data.reasons[reason] ?? ["kept", reason];
  const start = folders.length > 1 ? folders[root] : "";
  return {
    root, path, seconds, objects, bytes, owner, state, reason, goes, notes, command, quoted, verdict, words,
    name: start + path,
    context: context && start + context,
    age: seconds === null ? "" : AGES.find(([end]) => seconds < end)[1],
    goesAt: goesAt ?? Number.MAX_VALUE,
    names: null, // made by the first search
  };
});
const owners = new Set(runs.map((run) => run.owner).filter(Boolean));
const exactWords = new Set([...Object.keys(data.reasons), ...[...owners].map(folded)]);

function folded(text) {
  return text.toLowerCase().normalize();
}

/** Without the scheme, of which most stores have several. */
function address(url) {
  return folded(url).replace(/^[a-z0-9]+:\/\//, "").replace(/\/{2,}/g, "/");
}

/** The runs that a pasted URL names: its own, the one that it lies in, or those below it. */
function atUrl(some, query) {
  const typed = query.replace(/^["'<]|["'>]$/g, "");
  const spellings = [typed];
  try {
    spellings.push(decodeURIComponent(typed));
  } catch {} // a name may hold a "%"
  for (const wanted of spellings.map((url) => address(`${url}/`))) {
    if (!addresses.some((root) => wanted.startsWith(root))) continue;
    const found = some.filter((run) => {
      const own = `${addresses[run.root]}${folded(run.path)}/`;
      return own.startsWith(wanted) || wanted.startsWith(own);
    });
    if (found.length) return found;
  }
  return null;
}

const spaced = (text) => ` ${text} `.replace(/[\s.;,:=()"]+/g, " ");

/** Any part of a name matches, and the start of any other word in the row. */
function wordTest(word) {
  // With an owner "ben", that word does not mean "benjamin" or "bench/".
  const isExact = exactWords.has(word);
  const sought = isExact ? spaced(word) : spaced(word).trimEnd();
  const answers = new Map(); // many rows share each text
  const isIn = (text) => {
    if (!answers.has(text)) answers.set(text, spaced(folded(text)).includes(sought));
    return answers.get(text);
  };
  const isFigure = /^(\d|[kmgtp]?b$)/.test(word); // figures are slow to write out
  const isShown = (run) =>
    PROSE.some((key) => isIn(run[key])) || (isFigure && FIGURES.some((name) => isIn(cellText(run, name))));
  if (isExact) return (run) => run.reason === word || run.names.includes(`/${word}/`) || isShown(run);
  const part = word.includes("/") && address(word);
  return (run) =>
    run.names.includes(word) ||
    (sought && isShown(run)) ||
    (part && (addresses[run.root] + folded(run.path)).includes(part));
}

function search(some, query) {
  if (!query.trim()) return some;
  const named = atUrl(some, query.trim());
  if (named) return named;
  const tests = folded(query).trim().split(/\s+/).map(wordTest);
  return some.filter((run) => {
    run.names ??= folded(`/${run.name}/\n/${run.owner}/`);
    return tests.every((test) => test(run));
  });
}

/** `view[key]` is null for any, and "" for the runs that have none. */
function filter(some, view, except = "") {
  const keys = FILTERS.filter((key) => key !== except && view[key] !== null);
  return keys.length ? some.filter((run) => keys.every((key) => run[key] === view[key])) : some;
}

function sorted(key, descending) {
  const isText = typeof runs[0]?.[key] === "string";
  const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  return [...runs].sort((a, b) => (descending ? -1 : 1) * compare(a[key], b[key]));
}

/** For each value of a key, largest first: its bytes in all, and by verdict. */
function totalsBy(some, key) {
  const groups = new Map();
  for (const run of some) {
    let group = groups.get(run[key]);
    if (!group) groups.set(run[key], (group = { value: run[key], bytes: 0, parts: {} }));
    group.bytes += run.bytes;
    group.parts[run.verdict] = (group.parts[run.verdict] ?? 0) + run.bytes;
  }
  return [...groups.values()].sort((a, b) => b.bytes - a.bytes);
}
