// Every page is complete without scripts. These only add: the bug menu, copy buttons, and filters for the runs list.
"use strict";

const root = document.body.dataset.root;
const loads = new Map();
const receivers = new Map();

// Data files call this. They arrive as scripts because a page opened from disk cannot fetch.
window.testledgerData = (name, value) => receivers.get(name)(value);

function loadScript(file) {
  return new Promise((onload) => document.head.append(element("script", { src: `${root}assets/${file}`, onload })));
}

function loadData(name) {
  if (!loads.has(name)) {
    loads.set(name, new Promise((receive) => receivers.set(name, receive)));
    loadScript(`${name}.js`);
  }
  return loads.get(name);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function entryList(entries) {
  const items = entries.map(([tone, name, note, page]) => {
    const title = element("p", { className: "clamp" }, element("a", { href: root + page }, name));
    const text = element("div", {}, title, element("p", { className: "note" }, note));
    return element("li", {}, element("span", { className: `mark ${tone}` }), text);
  });
  return element("ul", { className: "items" }, ...items);
}

function fillBugMenu() {
  loadData("bugs").then(({ open, entries }) => {
    const menu = document.querySelector(".bug-menu");
    const count = `${open || "No"} open bug${open === 1 ? "" : "s"}`;
    const caption = open > entries.length ? `The ${entries.length} most recent of ${count}` : count;
    menu.querySelector("img").alt = count;
    menu.querySelector(".popup").prepend(element("p", { className: "caption" }, caption), open ? entryList(entries) : "");
  });
}

function closeMenusWhenLeft() {
  const close = (except) => {
    for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(except)) menu.open = false;
  };
  document.addEventListener("click", (event) => close(event.target));
  document.addEventListener("keydown", (event) => event.key === "Escape" && close(null));
}

function copyButton(source, label) {
  const button = element("button", { className: "button", type: "button" }, label);
  button.onclick = async () => {
    getSelection().selectAllChildren(source);
    // The clipboard's own interface is missing on plain http, where many CI servers live.
    if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
    else document.execCommand("copy");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1500);
  };
  return button;
}

function addCopyButtons() {
  for (const brief of document.querySelectorAll(".brief")) {
    brief.previousElementSibling.append(copyButton(brief, "Copy as Markdown"));
  }
  for (const text of document.querySelectorAll(".test > .evidence > pre")) {
    const holder = element("div", { className: "copyable" });
    text.replaceWith(holder);
    holder.append(text, copyButton(text, "Copy"));
  }
}

function revealTarget() {
  const target = location.hash && document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView({ block: "nearest" });
}

function enhanceRunsTable(table) {
  const body = table.tBodies[0];
  const words = element("input", { type: "search", placeholder: "Build, date or commit", ariaLabel: "Filter runs" });
  const headings = [...table.tHead.rows[0].cells];
  const pickers = headings
    .filter((heading) => "pick" in heading.dataset)
    .map((heading) => [heading.cellIndex, element("select", { ariaLabel: heading.textContent })]);
  const controls = element("div", { className: "controls" }, words, ...pickers.map(([, select]) => select));
  table.parentElement.before(controls);

  const offerChoices = () => {
    for (const [column, select] of pickers) {
      const chosen = select.value;
      const values = [...new Set([...body.rows].map((row) => row.cells[column].textContent))].filter(Boolean).sort();
      const any = new Option(`Any ${select.ariaLabel.toLowerCase()}`, "");
      select.replaceChildren(any, ...values.map((value) => new Option(value, value, false, value === chosen)));
      select.hidden = !values.length;
    }
  };
  const filter = () => {
    const wanted = words.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = row.textContent.toLowerCase();
      const picked = pickers.every(([column, { value }]) => !value || row.cells[column].textContent === value);
      row.hidden = !(picked && wanted.every((word) => text.includes(word)));
    }
  };
  let whole;
  const loadWholeHistory = () =>
    (whole ??= Promise.all(table.dataset.older.split(" ").filter(Boolean).map(loadData)).then((pages) => {
      if (!pages.length) return;
      body.insertAdjacentHTML("beforeend", pages.join(""));
      document.querySelector(".pager").hidden = true;
      offerChoices();
      filter();
    }));
  const sortBy = async (heading) => {
    await loadWholeHistory();
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex], row]);
    const compare = (a, b) => ("sort" in a.dataset ? a.dataset.sort - b.dataset.sort : a.textContent.localeCompare(b.textContent));
    for (const [, row] of keyed.sort(([a], [b]) => direction * compare(a, b))) body.append(row);
  };

  for (const heading of headings) {
    heading.replaceChildren(element("button", { type: "button", onclick: () => sortBy(heading) }, heading.textContent));
  }
  offerChoices();
  controls.addEventListener("input", filter);
  table.closest(".filtered").addEventListener("focusin", (event) => event.target.closest("a") || loadWholeHistory());
}

fillBugMenu();
closeMenusWhenLeft();
addCopyButtons();
revealTarget();
addEventListener("hashchange", revealTarget);
document.querySelectorAll("table.runs").forEach(enhanceRunsTable);
