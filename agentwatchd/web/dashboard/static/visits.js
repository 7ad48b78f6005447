// How the reader left each entry of the browser's history, so that Back and Forward find it as it was.

const visits = new Map();

history.scrollRestoration = "manual"; // The browser would try before the page has its data.

/** The current entry's `view` (its search, filter and the like), its `query` and its scroll positions. */
export function currentVisit() {
  if (!visits.has(history.state)) {
    history.replaceState(`${performance.timeOrigin}/${visits.size}`, "");
    visits.set(history.state, { view: {}, query: {}, scrolls: new Map(), isShown: false });
  }
  return visits.get(history.state);
}

/** Until it is drawn again, a scroll is only the page collapsing. */
export function leave(visit) {
  visit.isShown = false;
}

/** Call it once the page is drawn. An element that scrolls by itself is named by `data-scrolls`. */
export function restoreScroll(visit) {
  if (visit.isShown) return;
  for (const element of [document.scrollingElement, ...document.querySelectorAll("[data-scrolls]")])
    element.scrollTo(...(visit.scrolls.get(element.dataset.scrolls) ?? [0, 0]));
  visit.isShown = true;
}

function remember({ target }) {
  const [visit, element] = [visits.get(history.state), target.scrollingElement ?? target];
  if (visit?.isShown && (target === document || element.dataset.scrolls))
    visit.scrolls.set(element.dataset.scrolls, [element.scrollLeft, element.scrollTop]);
}

addEventListener("scroll", remember, { capture: true, passive: true });
