// A run's pages: one finder over all its tests, links that lead on to a later page, copying and printing.
const ROWS_AT_ONCE = 500;
const WORDS = { f: "Failed", r: "Passed on retry", p: "Passed", s: "Skipped", u: "Unverifiable", n: "Not run" };
const finder = document.querySelector(".finder[data-index]");
const number = (value) => value.toLocaleString("en");

let loadedTests;
function loadTests() {
  const unpack = ({ pages, places, tests }) =>
    tests.map(([name, place, classes, page, anchor, time, note, tags, id]) => ({
      name,
      time,
      note,
      tags,
      anchor,
      classes: classes.split(" "),
      place: places[place][0] || places[place][2],
      url: `${pages[page]}#${anchor}`,
      text: [name, ...places[place], ...tags, id, note].join(" ").toLowerCase(),
    }));
  return (loadedTests ??= loadData("tests", finder.dataset.index).then(unpack));
}

function resultRow({ name, classes: [tone, isNew], place, url, time, note, tags }) {
  const title = element(
    "span",
    { className: "title" },
    element("a", { href: url }, name),
    element("span", { className: "suite" }, place),
    isNew ? element("span", { className: "tag new" }, "New") : "",
    ...tags.map((tag) => element("span", { className: "tag" }, tag)),
    note && element("span", { className: "gist" }, note),
  );
  const mark = element("span", { className: `mark ${tone}`, role: "img", ariaLabel: WORDS[tone] });
  return element("li", { className: tone }, mark, title, element("time", {}, time));
}

// The test of exactly that name comes first, then those that did not pass. The sort is stable.
function bestFirst(tests, query) {
  const tones = Object.keys(WORDS).filter((tone) => tone !== "p");
  const rank = ({ name, classes: [tone] }) => {
    const isExact = name.toLowerCase() === query || query.endsWith(`::${name.toLowerCase()}`);
    return isExact ? -1 : tone === "p" ? tones.length : tones.indexOf(tone);
  };
  const ranked = tests.map((test) => [rank(test), test]);
  return ranked.sort(([a], [b]) => a - b).map(([, test]) => test);
}

function addFinder() {
  const noun = "failuresOnly" in finder.dataset ? "failure" : "test";
  const placeholder = `Find a ${noun}`;
  const box = element("input", { type: "search", placeholder, ariaLabel: `${placeholder} in this run` });
  const hasTags = "tags" in finder.dataset;
  const tagPicker = element("select", { ariaLabel: "Tag", hidden: !hasTags }, new Option("Any tag", ""));
  const radios = [...finder.querySelectorAll(".filter")];
  const status = element("p", { className: "note", role: "status" });
  const list = element("ul", { className: "card flush" });
  const more = element("button", { className: "button", type: "button" });
  const results = element("section", { className: "stack found", hidden: true }, status, list, more);
  finder.prepend(box, tagPicker);
  finder.after(results);
  finder.classList.add("scripted");
  finder.hidden = false;

  const offerTags = (tests, chosen) => {
    const tags = [...new Set([...tests.flatMap((test) => test.tags), chosen])].filter(Boolean).sort();
    if (tagPicker.length <= tags.length) {
      tagPicker.replaceChildren(tagPicker[0], ...tags.map((tag) => new Option(tag, tag, false, tag === chosen)));
    }
  };
  const showCounts = (tests) => {
    const counts = {};
    for (const test of tests) for (const name of test.classes) counts[name] = (counts[name] ?? 0) + 1;
    for (const { labels, value } of radios.slice(1)) {
      labels[0].querySelector("b").textContent = number(counts[value] ?? 0);
    }
  };
  const showResults = (found) => {
    more.onclick = () => {
      list.append(...found.slice(list.children.length, list.children.length + ROWS_AT_ONCE).map(resultRow));
      const shown = list.children.length;
      const matching = `${number(found.length)} ${noun}${found.length === 1 ? " matches" : "s match"}`;
      status.textContent = shown < found.length ? `${matching}. The first ${number(shown)} are shown.` : `${matching}.`;
      if (!shown) status.textContent = `No ${noun} of this run matches. Try fewer words or another filter.`;
      more.textContent = `Show ${number(Math.min(found.length - shown, ROWS_AT_ONCE))} more`;
      more.hidden = shown === found.length;
      list.hidden = !shown;
    };
    list.replaceChildren();
    more.onclick();
  };
  const state = () => {
    return { q: box.value.trim(), show: radios.find((radio) => radio.checked).value, tag: tagPicker.value };
  };
  const update = async () => {
    const tests = await loadTests().catch(() => null);
    const { q, show, tag } = state();
    results.hidden = !(q || show || tag);
    finder.classList.toggle("finding", !results.hidden && !!tests);
    if (!tests) {
      list.hidden = more.hidden = true;
      status.textContent = "The list of this run's tests could not be loaded. Reload the page.";
      return;
    }
    offerTags(tests, tag);
    const words = q.toLowerCase().split(/\s+|::/);
    const hasWords = (test) => words.every((word) => test.text.includes(word));
    const matches = tests.filter((test) => (!tag || test.tags.includes(tag)) && hasWords(test));
    showCounts(matches);
    const found = results.hidden ? [] : matches.filter((test) => !show || test.classes.includes(show));
    showResults(bestFirst(found, q.toLowerCase()));
  };
  const readAddress = () => {
    const { q = "", show = "", tag = "" } = Object.fromEntries(new URLSearchParams(location.search));
    box.value = q;
    (radios.find((radio) => radio.value === show) ?? radios[0]).checked = true;
    offerTags([], tag);
    tagPicker.value = tag;
    if (q || show || tag || hasTags || loadedTests) update();
  };

  finder.addEventListener("input", () => {
    const query = new URLSearchParams(Object.entries(state()).filter(([, value]) => value)).toString();
    update();
    history.replaceState(null, "", location.pathname + (query && `?${query}`));
  });
  box.addEventListener("keydown", (event) => event.key === "Enter" && list.querySelector("a")?.click());
  // After Back, browsers restore the controls late, and not always to what the address says.
  addEventListener("pageshow", readAddress);
  for (const rest of document.querySelectorAll(".change [data-filter]")) {
    rest.lastElementChild.replaceWith(element("a", { href: `?show=${rest.dataset.filter}` }, "Show them all"));
  }
}

// Links from other pages name only the run and the test. A later page of the run may be the one that has it.
async function followLinkToTest() {
  const anchor = location.hash.slice(1);
  const target = document.getElementById(anchor);
  document.querySelector(".no-such-test")?.remove();
  if (target?.matches(".signpost")) return location.replace(target.href);
  if (target || !anchor.startsWith("t-")) return;
  const urlOf = async (wanted) => finder && (await loadTests()).find((test) => test.anchor === wanted)?.url;
  const elsewhere = await urlOf(anchor);
  if (elsewhere) return location.replace(elsewhere);
  // A test that has moved is in this run under the id that it had then.
  const moved = await loadVersioned((await loadCurrent()).moved);
  for (const other of moved.find((anchors) => anchors.includes(anchor)) ?? []) {
    const url = document.getElementById(other) ? `#${other}` : await urlOf(other);
    if (url) return location.replace(url);
  }
  const why = document.querySelector(".older")?.textContent ?? "";
  const notice = `This page has no result for the test that the link names. ${why}`;
  document.querySelector("main").prepend(element("p", { className: "notice no-such-test", role: "status" }, notice));
}

function addCopyButtons() {
  for (const text of document.querySelectorAll(".test > .evidence > pre")) {
    const holder = element("div", { className: "copyable" });
    text.replaceWith(holder);
    holder.append(text, copyButton(text, "Copy"));
  }
}

if (document.querySelector("[data-run]")) {
  if (finder) addFinder();
  addCopyButtons();
  openFoldsForPrinting(".test:not([open]), .test details:not([open])");
  followLinkToTest();
  addEventListener("hashchange", followLinkToTest);
}
