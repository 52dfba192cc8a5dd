// Sorting and filtering the table of runs, over the whole history.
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
    (whole ??= Promise.all(table.dataset.older.split(" ").filter(Boolean).map((name) => loadData(name))).then((pages) => {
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

document.querySelectorAll("table.runs").forEach(enhanceRunsTable);
