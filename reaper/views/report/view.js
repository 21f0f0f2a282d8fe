// The view is all that the reader has chosen. It lives in the URL's fragment and nowhere else, so
// a link, a reload and Back all draw the same page.

const DEFAULTS = {
  verdict: null, owner: null, age: null, context: null,
  search: "", sort: "-size", page: "1",
  price: data.price?.amount.toLocaleString("en", { useGrouping: false, maximumFractionDigits: 20 }) ?? "",
};

function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(
    Object.entries(DEFAULTS).map(([key, value]) => [key, given.get(key) ?? value]),
  );
}

/** `typing` names the box that is being typed in: all its keystrokes are one step for Back. */
function changeView(changes, typing = null) {
  const view = { ...currentView(), page: "1", ...changes };
  const chosen = Object.entries(view).filter(([key, value]) => value !== DEFAULTS[key]);
  const url = new URL(location.href);
  url.hash = new URLSearchParams(chosen).toString();
  history[typing && history.state === typing ? "replaceState" : "pushState"](typing, "", url);
  draw();
}

