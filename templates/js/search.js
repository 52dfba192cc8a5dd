
// Search over bugs, tests and runs. Its index is loaded on first use.
function addSearch() {
  const MOST_PER_GROUP = 8;
  const box = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search tests, bugs and runs" });
  const popup = element("div", { className: "popup", hidden: true });
  const search = element("div", { className: "search", role: "search" }, box, popup);
  document.querySelector(".bug-menu").before(search);

  const show = async () => {
    const index = await loadData("search");
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (entry) => {
      entry.text ??= `${entry[1]} ${entry[2]}`.toLowerCase();
      return words.every((word) => entry.text.includes(word));
    };
    const groups = Object.entries(index).flatMap(([title, entries]) => {
      const found = words.length ? entries.filter(matches) : [];
      const caption = element("p", { className: "caption" }, `${title} (${found.length})`);
      const failingFirst = found.sort((a, b) => (title === "Runs" ? 0 : (b[0] === "f") - (a[0] === "f")));
      return found.length ? [caption, entryList(failingFirst.slice(0, MOST_PER_GROUP))] : [];
    });
    popup.replaceChildren(...(groups.length ? groups : [element("p", { className: "note" }, "No test, bug or run matches.")]));
    popup.hidden = !words.length;
  };

  box.oninput = box.onfocus = show;
  search.onkeydown = (event) => {
    const stops = [box, ...popup.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(document.activeElement) + step]?.focus();
    }
    if (event.key === "Enter" && event.target === box) stops[1]?.click();
    if (event.key === "Escape") popup.hidden = true;
  };
  document.addEventListener("click", (event) => event.target === box || (popup.hidden = true));
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.closest("input[type=search], select")) {
      event.preventDefault();
      box.focus();
    }
  });
}

addSearch();
