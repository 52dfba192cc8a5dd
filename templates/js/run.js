// A run's pages.
function addTestFinder(list) {
  const box = element("input", { type: "search", className: "find", placeholder: "Find a test", ariaLabel: "Find a test in this run" });
  list.before(box);
  box.oninput = () => {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const module of list.children) {
      for (const suite of module.querySelectorAll("div.group")) {
        const place = suite.querySelector(":scope > .caption")?.textContent ?? "";
        for (const row of suite.lastElementChild.children) {
          const text = `${place} ${(row.querySelector("summary") ?? row).firstChild.textContent}`.toLowerCase();
          row.hidden = !words.every((word) => text.includes(word));
        }
        suite.hidden = !suite.querySelector(".rows > :not([hidden])");
      }
      module.hidden = !module.querySelector("div.group:not([hidden])");
      module.open = words.length > 0;
    }
  };
}

  for (const text of document.querySelectorAll(".test > .evidence > pre")) {
    const holder = element("div", { className: "copyable" });
    text.replaceWith(holder);
    holder.append(text, copyButton(text, "Copy"));
  }
document.querySelectorAll(".filtered > .list").forEach(addTestFinder);
