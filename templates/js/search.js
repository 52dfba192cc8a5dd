// Search over tests, bugs, modules, owners, releases, builds and runs. Its data is loaded on first use.
const FIRST_SHOWN = 6;
const MORE_SHOWN = 50;

// `names` are what it is called exactly, and `text` is all by which it is found.
function searchable([tone, name, note, page], names, ...words) {
  const lowered = [name, ...names].map((each) => each.toLowerCase());
  const text = [...lowered, note, ...words].join(" ").toLowerCase();
  return { shown: [tone, name, note, page], names: lowered, text };
}

async function loadIndex() {
  const { search, catalogs, tags: tagFiles } = await loadCurrent();
  const [{ groups, standings, words, labels }, tests, tagLists] = await Promise.all([
    loadVersioned(search),
    Promise.all(catalogs.map(loadCatalog)),
    Promise.all(tagFiles.map(loadVersioned)),
  ]);
  const tags = [];
  for (const [tag, numbers] of tagLists.flat()) for (const number of numbers) (tags[number] ??= new Set()).add(tag);
  const testEntries = tests.flat().map(({ name, id, suite, file, module, owners, page }, number) => {
    const [standing, tone] = words[standings[number]];
    const about = [tone !== "p" && standing, labels[number], suite || file || module, ...(tags[number] ?? [])];
    const names = [id, name.replace(/ ?\[.*\]$/, ""), `${file}::${name}`];
    const shown = [tone, name, about.filter(Boolean).join(" · "), page];
    return searchable(shown, names, module, ...owners.map(([owner]) => owner));
  });
  const others = Object.entries(groups).map(([title, own]) => [title, own.map((entry) => searchable(entry, entry[4]))]);
  return [["Tests", testEntries], ...others];
}

// An exact name comes first, then a name that holds the query, then the rest. Failing tests and open bugs lead each.
function matches(title, entries, query) {
  const words = query.split(/\s+|::/);
  // Many runners name a file as a dotted suite.
  const asSuite = (word) => word.replace(/(?<=\w{3})\.[a-z]{1,4}$/, "").replaceAll("/", ".");
  const spellings = words.map((word) => [...new Set([word, asSuite(word)])]);
  const found = entries.filter(({ text }) => spellings.every((ways) => ways.some((way) => text.includes(way))));
  const rank = ({ names, shown: [tone] }) => {
    const fit = names.includes(query) || names[0] === words.at(-1) ? 0 : names[0].includes(query) ? 1 : 2;
    return fit * 2 + !(tone === "f" && ["Tests", "Bugs"].includes(title));
  };
  return found.map((entry) => [rank(entry), entry.shown]).sort(([a], [b]) => a - b);
}

function resultGroup(title, found) {
  const list = entryList([]);
  const more = element("button", { className: "button", type: "button" });
  const extend = (count) => {
    const from = list.children.length;
    list.append(...entryList(found.slice(from, from + count).map(([, shown]) => shown)).children);
    const left = found.length - list.children.length;
    more.textContent = `Show ${Math.min(left, MORE_SHOWN)} more`;
    more.hidden = !left;
    return list.children[from];
  };
  more.onclick = () => extend(MORE_SHOWN).querySelector("a").focus();
  extend(FIRST_SHOWN);
  return [element("p", { className: "caption" }, `${title} (${found.length.toLocaleString("en")})`), list, more];
}

function addSearch() {
  const box = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search tests, bugs and builds" });
  const popup = element("div", { className: "popup", hidden: true });
  const search = element("div", { className: "search", role: "search" }, box, popup);
  document.querySelector(".bug-menu").before(search);

  let index;
  const show = async () => {
    const groups = await (index ??= loadIndex().catch(() => null));
    const query = box.value.trim().toLowerCase();
    const found = (query && groups ? groups : []).map(([title, entries]) => [title, matches(title, entries, query)]);
    const fit = ([, [[rank]]]) => rank >> 1;
    const parts = found.filter(([, own]) => own.length).sort((a, b) => fit(a) - fit(b));
    const nothing = groups ? "Nothing matches. Try fewer words." : "Search could not be loaded. Reload the page.";
    popup.replaceChildren(...parts.flatMap((part) => resultGroup(...part)));
    if (!parts.length) popup.append(element("p", { className: "note", role: "status" }, nothing));
    popup.hidden = !query || !search.contains(document.activeElement);
  };

  box.oninput = box.onclick = show;
  box.onfocus = (event) => popup.contains(event.relatedTarget) || show();
  search.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (popup.hidden) await show();
      const stops = [box, ...popup.querySelectorAll("a, button:not([hidden])")];
      stops[stops.indexOf(document.activeElement) + step]?.focus();
    } else if (event.key === "Enter" && event.target === box) {
      await show();
      popup.querySelector("a")?.click();
    } else if (event.key === "Escape" && !popup.hidden) {
      event.preventDefault(); // Or the browser would also empty the box.
      box.focus();
      popup.hidden = true;
    }
  };
  search.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget && !search.contains(relatedTarget)) popup.hidden = true;
  });
  document.addEventListener("click", ({ target }) => {
    if (!search.contains(target) || target.closest("a")) popup.hidden = true;
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.closest("input[type=search], select")) {
      event.preventDefault();
      box.focus();
      box.select();
    }
  });
}

addSearch();
