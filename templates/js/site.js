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
}

function revealTarget() {
  const target = location.hash && document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView({ block: "nearest" });
}

fillBugMenu();
closeMenusWhenLeft();
addCopyButtons();
revealTarget();
addEventListener("hashchange", revealTarget);
