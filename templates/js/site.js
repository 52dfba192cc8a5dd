// Every page is complete without scripts. These only add. This file has what they share, the bug menu and copying.
"use strict";

const root = document.body.dataset.root;
const loads = new Map();
const receivers = new Map();

// Data files call this. They arrive as scripts because a page opened from disk cannot fetch.
window.testledgerData = (name, value) => receivers.get(name)(value);

// `path` is from the top of the site.
function addScript(path) {
  return new Promise((onload, onerror) => {
    document.head.append(element("script", { src: root + path, onload, onerror }));
  });
}

function loadScript(file) {
  return addScript(`assets/${file}`);
}

function loadData(name, path = `assets/${name}.js`) {
  const load = (receive, fail) => {
    receivers.set(name, receive);
    addScript(path).catch(fail);
  };
  if (!loads.has(name)) loads.set(name, new Promise(load));
  return loads.get(name);
}

// The bug menu's file is never taken from the browser's cache, and names the present version of the other data files.
function loadCurrent() {
  return loadData("bugs", `assets/bugs.js?t=${Date.now()}`);
}

function loadVersioned(path) {
  return loadData(path.split("?")[0], path);
}

// The tests of one range of numbers.
async function loadCatalog(path) {
  const { places, tests } = await loadVersioned(path);
  return tests.map(([name, place, page, id]) => {
    const [suite, file, module, modulePage, owners] = places[place];
    return { name, page, id: id || `${suite}::${name}`, suite, file, module, modulePage, owners };
  });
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
    return element("li", {}, tone && element("span", { className: `mark ${tone}` }), text);
  });
  return element("ul", { className: "items" }, ...items);
}

async function fillBugMenu() {
  const { open, bugs } = await loadCurrent();
  const menu = document.querySelector(".bug-menu");
  const count = `${open || "No"} open bug${open === 1 ? "" : "s"}`;
  const caption = open > bugs.length ? `The ${bugs.length} most urgent of ${count}` : count;
  Object.assign(menu.querySelector("img"), { alt: count, src: `${root}assets/bug-count.svg?v=${open}` });
  menu.querySelector(".popup").prepend(element("p", { className: "caption" }, caption), open ? entryList(bugs) : "");
}

function closeMenusWhenLeft() {
  const openMenus = () => document.querySelectorAll(".menu[open]");
  document.addEventListener("click", (event) => {
    for (const menu of openMenus()) menu.open = menu.contains(event.target);
  });
  document.addEventListener("keydown", (event) => {
    for (const menu of event.key === "Escape" ? openMenus() : []) {
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
      menu.open = false;
    }
  });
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
}

function revealTarget() {
  const target = location.hash && document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView({ block: "nearest" });
}

// Paper cannot be unfolded. A run's page, which may hold thousands of folds, chooses for itself.
function openFoldsForPrinting(selector) {
  let opened = [];
  addEventListener("beforeprint", () => {
    opened = [...document.querySelectorAll(selector)];
    for (const fold of opened) fold.open = true;
  });
  addEventListener("afterprint", () => opened.forEach((fold) => (fold.open = false)));
}

if (!document.querySelector("[data-run]")) openFoldsForPrinting("main details:not([open], .menu)");
fillBugMenu();
closeMenusWhenLeft();
addCopyButtons();
revealTarget();
addEventListener("hashchange", revealTarget);
