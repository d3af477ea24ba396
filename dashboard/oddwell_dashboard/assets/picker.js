// Shows HTML that the server has escaped, and reports which `data-pick` in it is chosen.

// A long list stays where it was scrolled to, unless that hides the chosen row or the next's edge.
function keepInSight(list, scrolled) {
  const row = list?.querySelector('[aria-current="true"]');
  if (!row) return;
  const highest = row.offsetTop - list.querySelector("thead").offsetHeight;
  const lowest = row.offsetTop + 1.2 * row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(scrolled, lowest), highest);
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".picker");
  const focused = root.contains(document.activeElement) && document.activeElement.dataset.pick;
  if (root.shown !== data.html) {
    const scrolled = root.querySelector(".list")?.scrollTop ?? 0;
    root.innerHTML = root.shown = data.html;
    keepInSight(root.querySelector(".list"), scrolled);
  }
  if (focused) root.querySelector(`[data-pick="${CSS.escape(focused)}"]`)?.focus();

  function pick(target) {
    if (!target) return;
    target.focus();
    setTriggerValue("pick", target.dataset.pick);
  }

  // The next row of a table, or the next well of a plate, whose rows each begin with a letter.
  function neighbour(from, key) {
    const across = Number(from.parentElement.dataset.columns ?? 0) + 1;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[key];
    const cells = [...from.parentElement.children];
    for (let at = cells.indexOf(from) + step; cells[at]; at += step) {
      if (cells[at].dataset.pick) return cells[at];
    }
  }

  root.onclick = (event) => pick(event.target.closest("[data-pick]"));
  root.onkeydown = (event) => {
    if (!event.target.dataset.pick || event.altKey || event.metaKey) return;
    const target = event.key === "Enter" ? event.target : neighbour(event.target, event.key);
    if (target) event.preventDefault();
    pick(target);
  };
}
