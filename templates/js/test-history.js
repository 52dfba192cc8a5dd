// Draws the whole history of the test that the link names, from the files that site/test_data.py writes.
const WORDS = { s: "Skipped", n: "Not run", u: "Unverifiable", p: "Passed", r: "Passed on retry", f: "Failed" };
const RANKS = Object.keys(WORDS);
const NARROWEST_SQUARE = 11;
const WIDEST_SQUARE = 42;
const MOST_DOTS = 120;

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The data holds durations to within 0.4%, so two digits are all that can be trusted.
function timeText(seconds) {
  const rounded = Number(seconds.toPrecision(2));
  if (rounded < 1) return seconds < 0.0005 ? "<1 ms" : `${Math.round(rounded * 1000)} ms`;
  return seconds < 100 ? `${rounded} s` : `${Number((seconds / 60).toPrecision(2))} min`;
}

async function resultsIn(path, offset) {
  const { runs, packed } = await loadVersioned(path);
  const compressed = new Blob([Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0))]);
  const stream = compressed.stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const results = [];
  let at = offset;
  for (const [width, page, build, lane, where, day, when, commit] of runs) {
    const mark = offset < width ? String.fromCharCode(bytes[at]) : "-";
    if (mark in WORDS) {
      // The two bytes that were dropped are taken at their middle.
      const float = Uint8Array.of(bytes[at + width], bytes[at + 2 * width], 128, 0);
      const seconds = new DataView(float.buffer).getFloat32(0);
      const outcome = WORDS[mark] + (seconds >= 0 && "prf".includes(mark) ? ` in ${timeText(seconds)}` : "");
      const tip = [outcome, when, where, commit].filter(Boolean).join("\n");
      results.push({ mark, seconds, build, lane, day, tip, run: root + page });
    }
    at += 3 * width;
  }
  return results;
}

// Where results share a square, it shows and opens the latest of the worst.
function square(results) {
  if (!results) return element("i", {});
  const worst = results.reduce((one, next) => (RANKS.indexOf(next.mark) >= RANKS.indexOf(one.mark) ? next : one));
  const alike = results.filter((result) => result.mark === worst.mark).length;
  const share = `${WORDS[worst.mark]} in ${alike} of ${results.length} runs. The latest:\n`;
  const title = results.length > 1 ? share + worst.tip : worst.tip;
  // A keyboard would otherwise have to pass hundreds of green squares.
  return element("a", { className: worst.mark, href: worst.url, title, tabIndex: "fr".includes(worst.mark) ? 0 : -1 });
}

function historyRow(heading, note, body) {
  return element("div", { className: "history-row" }, element("p", {}, heading, element("small", {}, note)), body);
}

function story(results) {
  const counts = RANKS.toReversed().map((mark) => [results.filter((result) => result.mark === mark).length, mark]);
  const parts = counts.filter(([runs]) => runs);
  return parts.map(([runs, mark]) => `${runs.toLocaleString("en")} ${WORDS[mark].toLowerCase()}`).join(", ");
}

function durationChart(results, across) {
  const top = results.reduce((longest, result) => Math.max(longest, result.seconds), 0.001);
  const place = (result) => [across(result) * 100, 100 - (result.seconds / top) * 100];
  const points = results.map(place);
  const line = svgElement("polyline", { fill: "none", points: points.join(" ") });
  const area = svgElement("polygon", { points: [[points[0][0], 100], ...points, [points.at(-1)[0], 100]].join(" ") });
  const dotted = results.filter((result) => results.length <= MOST_DOTS || result.mark !== "p");
  const dots = dotted.map((result) => {
    const [x, y] = place(result);
    const dot = { class: result.mark, cx: `${x}%`, cy: `${y}%`, r: result.mark === "p" ? 2.5 : 3.5 };
    const circle = svgElement("circle", dot, svgElement("title", {}, result.tip));
    return svgElement("a", { href: result.url, tabindex: -1 }, circle);
  });
  return [
    element("span", {}, timeText(top)),
    svgElement("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, area, line),
    svgElement("svg", { "aria-hidden": true }, ...dots),
  ];
}

function timing(card, lanes, across) {
  const isTimed = (result) => result.seconds >= 0 && "prf".includes(result.mark);
  const timed = Map.groupBy(lanes.flatMap(([, results]) => results).filter(isTimed), (result) => result.lane);
  if (!timed.size) return "";
  const options = [...timed.keys()].map((name) => new Option(name, name, false, name === card.dataset.lane));
  const picker = element("select", { ariaLabel: "Durations in stream", hidden: timed.size < 2 }, ...options);
  const chart = element("div", { className: "durations" });
  const row = historyRow("Duration", "", chart);
  row.classList.add("timing");
  row.firstChild.append(picker);
  picker.onchange = () => {
    const results = timed.get((card.dataset.lane = picker.value));
    const sorted = results.map((result) => result.seconds).sort((a, b) => a - b);
    const [usual, latest] = [sorted[sorted.length >> 1], results.at(-1).seconds].map(timeText);
    row.querySelector("small").textContent = `Median ${usual}, latest ${latest}`;
    chart.replaceChildren(...durationChart(results, across));
  };
  picker.onchange();
  return row;
}

// Builds go from left to right, so that one column is one commit in every stream.
function draw(card, everything, laneNames, latestOnly = false) {
  const probe = historyRow("", "", element("div", {}));
  card.replaceChildren(probe);
  const room = probe.lastChild.clientWidth;
  const mostColumns = Math.max(Math.floor(room / NARROWEST_SQUARE), 1);
  const latest = Math.ceil(mostColumns / 2);
  const allBuilds = [...new Set(everything.map((result) => result.build))];
  const builds = new Map((latestOnly ? allBuilds.slice(-latest) : allBuilds).map((id, at) => [id, at]));
  const results = everything.filter((result) => builds.has(result.build));
  const columns = Math.min(builds.size, mostColumns);
  const across = (result) => (builds.get(result.build) + 0.5) / builds.size;
  const byLane = Map.groupBy(results, (result) => result.lane);
  const lanes = laneNames.filter((name) => byLane.has(name)).map((name) => [name, byLane.get(name)]);
  const isTroubled = ([, own]) => own.some((result) => "fr".includes(result.mark));
  lanes.sort((a, b) => isTroubled(b) - isTroubled(a));

  const rows = lanes.map(([name, own]) => {
    const byColumn = Map.groupBy(own, (result) => Math.floor(across(result) * columns));
    const squares = Array.from({ length: columns }, (_, column) => square(byColumn.get(column)));
    return historyRow(name, story(own), element("div", { className: "results" }, ...squares));
  });
  const dates = columns < 16 ? [0, 1] : room < 500 ? [0, 0.5, 1] : [0, 0.25, 0.5, 0.75, 1];
  const days = dates.map((at) => results.findLast((result) => builds.get(result.build) <= at * (builds.size - 1)).day);
  const labels = (columns < 4 ? days.slice(-1) : days).map((day) => element("span", {}, day));
  rows.push(historyRow("", "", element("p", { className: "ends" }, ...labels)), timing(card, lanes, across));
  for (const row of rows.filter(Boolean)) row.lastChild.style.maxWidth = `${columns * WIDEST_SQUARE}px`;

  const spans = [`All ${allBuilds.length.toLocaleString("en")} builds`, `Last ${latest}`];
  const choices = spans.map((words, isLatest) => {
    const onclick = () => {
      draw(card, everything, laneNames, !!isLatest);
      card.querySelector("[aria-pressed=true]").focus();
    };
    return element("button", { className: "chip", ariaPressed: `${latestOnly === !!isLatest}`, onclick }, words);
  });
  const picker = element("div", { className: "picker" }, ...(allBuilds.length > mostColumns ? choices : []));
  card.replaceChildren(element("div", { className: "toolbar" }, element("h2", {}, "Results"), picker), ...rows);
}

// The page has only the name of a test that never failed.
function describe(head, { suite, file, module, modulePage, owners }, results) {
  const named = (word, name, page) => element("span", {}, `${word} `, element("a", { href: root + page }, name));
  const places = [...new Set([suite, file])].filter(Boolean).map((place) => element("span", {}, place));
  const { mark, day } = results.at(-1);
  head.className = `card page-head ${mark}`;
  head.querySelector(".facts").replaceChildren(
    element("span", { className: `badge ${mark}` }, `${WORDS[mark]} on ${day}`),
    ...places,
    named("Module", module, modulePage),
    ...owners.map((owner) => named("Owner", ...owner)),
  );
}

const siteTitle = document.title.slice(document.title.indexOf(" · "));

async function showTest() {
  const heading = document.getElementById(location.hash.slice(1));
  const section = heading?.closest(".history");
  if (!section) return;
  if (section.matches(".moved")) return location.replace(section.querySelector("a").href);
  document.title = heading.textContent + siteTitle;
  const { per_range: perRange, catalogs, results: files, lanes } = await loadCurrent();
  const [range, offset] = [Math.floor(heading.dataset.test / perRange), heading.dataset.test % perRange];
  const test = (await loadCatalog(catalogs[range]))[offset];
  // A page from the browser's cache may be older than the data, which then numbers its tests otherwise.
  if (!test?.page.endsWith(`#${heading.id}`)) return;
  const results = (await Promise.all(files[range].map((path) => resultsIn(path, offset)))).flat();
  if (location.hash !== `#${heading.id}` || !results.length) return;
  // The list of failures knows under which id a test that has since moved is found in each run.
  const listed = new Map([...section.querySelectorAll("li > a")].map((link) => link.getAttribute("href").split("#")));
  for (const result of results) result.url = `${result.run}#${listed.get(result.run) ?? heading.id}`;
  if (section.matches(".steady")) describe(heading.parentElement, test, results);
  draw(section.querySelector(".over-time"), results, lanes);
}

if (document.querySelector(".no-test")) {
  showTest();
  addEventListener("hashchange", showTest);
  matchMedia("(orientation: portrait)").addEventListener("change", showTest);
}
