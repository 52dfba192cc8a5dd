// Filtering and sorting the lists of runs and builds over the whole history.
// The address holds the state, and both the controls and the lines are drawn from it, so they cannot disagree.
const LINES_AT_ONCE = 100;
const SHORTEST_HASH = 4;

function matches(entry, state) {
  const hasWord = (word) =>
    entry.words.includes(word) || (word.length >= SHORTEST_HASH && entry.hashes.some((hash) => hash.startsWith(word)));
  const words = (state.get("q") ?? "").toLowerCase().split(/\s+/);
  const chosen = Object.entries(entry.choices).filter(([name]) => state.has(name));
  return (
    (!state.has("verdict") || state.get("verdict") === entry.verdict) &&
    chosen.every(([name, values]) => values.includes(state.get(name))) &&
    words.every(hasWord)
  );
}

// `sort` is a column, after a minus sign for descending order. Unknown values come last.
function sorted(entries, sort) {
  if (!sort) return entries;
  const [column, direction] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
  const compare = (a, b) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? a.localeCompare(b) : a - b);
  };
  return entries.toSorted((a, b) => compare(a.order[column], b.order[column]));
}

function byDay(entries) {
  const sections = [];
  for (const { day, html } of entries) {
    if (sections.at(-1)?.firstChild.textContent !== day) {
      sections.push(element("section", {}, element("h2", {}, day), element("ol", { className: "rows" })));
    }
    sections.at(-1).lastChild.insertAdjacentHTML("beforeend", html);
  }
  return sections;
}

function sortMenu(headings) {
  const options = headings.flatMap(({ textContent: title, dataset: { sort } }) => [
    new Option(`${title}, ascending`, sort),
    new Option(`${title}, descending`, `-${sort}`),
  ]);
  const properties = { name: "sort", className: "sort-menu", ariaLabel: "Sort by" };
  return element("select", properties, new Option("Newest first", ""), ...options);
}

async function enhanceList(list) {
  const { list: name, noun } = list.dataset;
  const lines = list.querySelector("[data-lines]");
  const card = lines.closest(".card");
  const ownLines = [...lines.children];
  const headings = [...list.querySelectorAll("th[data-sort]")];
  const verdicts = [...list.querySelectorAll("input.filter")];
  const toneOf = (button) => button.id.replace(/^only-(all)?/, "");

  const placeholder = "Build, date or commit";
  const words = element("input", { type: "search", name: "q", placeholder, ariaLabel: `Filter ${noun}s` });
  const controls = element("div", { className: "controls" }, words, headings.length ? sortMenu(headings) : "");
  const said = element("span", { role: "status" });
  const clear = element("button", { className: "button", type: "button", onclick: () => go("") }, "Clear filters");
  const status = element("p", { className: "list-status", hidden: true }, said, clear);
  const more = element("button", { className: "button list-more", type: "button", hidden: true });
  card.before(controls, status);
  card.after(more);

  // Only this small file is asked for afresh. It names the others by their content.
  const index = loadData(`${name}-index`, `assets/${name}-index.js?v=${Date.now()}`);
  const everyEntry = async () => (await Promise.all((await index).parts.map((part) => loadData(...part)))).flat();
  const currentState = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

  function go(state, { replace = false } = {}) {
    const address = location.href.split("#")[0] + (`${state}` && `#${state}`);
    history[replace ? "replaceState" : "pushState"](null, "", address);
    show();
  }

  function set(key, value) {
    const state = currentState();
    // Back leaves a whole search, not one letter of it.
    const replace = key === "q" && state.has("q");
    value ? state.set(key, value) : state.delete(key);
    go(state, { replace });
  }

  function showControls(state) {
    for (const control of controls.children) {
      const value = state.get(control.name) ?? "";
      // An address may name a value that no run has any longer.
      if (control.options && ![...control.options].some((option) => option.value === value)) {
        control.append(new Option(value));
      }
      if (control.value !== value) control.value = value;
    }
    for (const button of verdicts) button.checked = toneOf(button) === (state.get("verdict") ?? "");
    for (const heading of headings) {
      const directions = { [heading.dataset.sort]: "ascending", [`-${heading.dataset.sort}`]: "descending" };
      heading.ariaSort = directions[state.get("sort")] ?? null;
    }
  }

  async function show(most = history.state?.lines ?? LINES_AT_ONCE) {
    const state = currentState();
    const isFiltered = state.size > 0;
    showControls(state);
    document.querySelector(".pager")?.toggleAttribute("hidden", isFiltered);
    status.hidden = !isFiltered;
    if (!isFiltered) {
      [card.hidden, more.hidden] = [false, true];
      if (lines.firstElementChild !== ownLines[0]) lines.replaceChildren(...ownLines);
      return;
    }
    said.textContent = "Searching the whole history…";
    const all = await everyEntry().catch(() => null);
    if (`${state}` !== `${currentState()}`) return;
    const found = sorted(all?.filter((entry) => matches(entry, state)) ?? [], state.get("sort"));
    const shown = found.slice(0, most);
    if (headings.length) lines.innerHTML = shown.map((entry) => entry.html).join("");
    else lines.replaceChildren(...byDay(shown));

    const [matching, total] = [found.length, all?.length ?? 0].map((number) => number.toLocaleString("en"));
    if (!all) said.textContent = "The history could not be loaded. Reload the page.";
    else if (found.length) said.textContent = `${matching} of ${total} ${noun}${all.length === 1 ? "" : "s"}`;
    else said.textContent = `No ${noun} matches, among ${total} in the whole history.`;
    [card.hidden, more.hidden] = [!found.length, shown.length === found.length];
    more.textContent = `Show more (${(found.length - shown.length).toLocaleString("en")} left)`;
    more.onclick = () => {
      history.replaceState({ lines: most + 5 * LINES_AT_ONCE }, "");
      show();
    };
  }

  for (const heading of headings) {
    const { sort } = heading.dataset;
    const onclick = () => set("sort", currentState().get("sort") === sort ? `-${sort}` : sort);
    heading.replaceChildren(element("button", { type: "button", onclick }, heading.textContent));
  }
  // Or the browser would restore the buttons by itself, perhaps to another state than the address has.
  for (const button of verdicts) button.autocomplete = "off";
  list.addEventListener("input", ({ target }) =>
    verdicts.includes(target) ? set("verdict", toneOf(target)) : set(target.name, target.value),
  );
  addEventListener("popstate", () => show());
  addEventListener("pageshow", () => showControls(currentState()));
  show();

  const { choices } = await index.catch(() => ({ choices: {} }));
  const menus = Object.entries(choices).filter(([key, values]) => values.length > 1 || currentState().has(key));
  words.after(
    ...menus.map(([key, values]) => {
      const options = [new Option(`Any ${key}`, ""), ...values.map((value) => new Option(value, value))];
      return element("select", { name: key, ariaLabel: key[0].toUpperCase() + key.slice(1) }, ...options);
    }),
  );
  showControls(currentState());
}

document.querySelectorAll("[data-list]").forEach(enhanceList);
