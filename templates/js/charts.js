
// Redraws the SVG charts with Plotly, so that they zoom and a click on a point opens its worst run.
const DOUBLE_CLICK_MS = 500;
const DAY_MS = 86400000;
// Where a finger may be the pointer, dragging scrolls the page instead of zooming.
const mayTouch = matchMedia("(any-pointer: coarse)").matches;

// Plotly reads a subset of HTML in labels, and these come from results.
const asText = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const tickList = (ticks) => ({ tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => asText(text)) });

function seriesTraces(plot, chart, axis, colour) {
  const [high, low] = [chart.ticks[0][0], chart.ticks.at(-1)[0]];
  const tips = [...plot.querySelectorAll(".tips title")].map((title) => asText(title.textContent));
  const hovertext = chart.hasTip.map((has) => (has ? tips.shift() : ""));
  // Each tip speaks for all series, so the first that has a value there carries it.
  const carrier = (at) => chart.series.findIndex(([, values]) => values[at] !== null);
  const beside = chart.shape === "bars" ? chart.series.length : 1;
  const widths = axis.days.map((days) => (Math.min(days * 0.8, axis.length * 0.12) * DAY_MS) / beside);
  return chart.series.map(([tone, values], position) => ({
    x: axis.middles,
    y: values.map((value) => (value === null ? null : Math.min(Math.max(value, low), high))),
    hovertext: hovertext.map((tip, at) => (carrier(at) === position ? tip : "")),
    hoverinfo: "text",
    cliponaxis: chart.shape !== "line",
    ...(chart.shape === "line"
      ? { mode: "lines+markers", line: { color: colour(tone), width: 1.75 }, marker: { size: 4.5 } }
      : {
          type: "bar",
          width: widths,
          offset: widths.map((width) => width * ((beside > 1 ? position : 0) - beside / 2)),
          marker: { color: colour(tone) },
        }),
  }));
}

function offScaleLabels(chart, high, low, colour) {
  return chart.offScale.map(([left, top, x, text]) => ({
    x,
    y: top ? low : high,
    text,
    xanchor: left > 80 ? "right" : "left",
    yshift: 8,
    showarrow: false,
    font: { color: colour("text") },
  }));
}

function markTrace(marks, y, marker) {
  const [x, hovertext] = [marks.map(([moment]) => moment), marks.map(([, , tip]) => asText(tip))];
  return { x, y: x.map(() => y), hovertext, hoverinfo: "text", mode: "markers", cliponaxis: false, marker };
}

function drawChart(plot) {
  const chart = JSON.parse(plot.dataset.chart);
  const axis = JSON.parse(plot.closest("[data-axis]").dataset.axis);
  axis.length = axis.days.reduce((sum, days) => sum + days);
  const style = getComputedStyle(plot);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const [high, low] = [chart.ticks[0][0], chart.ticks.at(-1)[0]];
  const marks = chart.withMarks ? axis.marks : [];
  const [crashes, releases] = [true, false].map((wanted) => marks.filter(([, isCrash]) => isCrash === wanted));
  const traces = [
    ...seriesTraces(plot, chart, axis, colour),
    markTrace(crashes, low, { color: colour("c"), size: 8 }),
    markTrace(releases, low, { color: colour("link"), size: 6, symbol: "diamond" }),
  ];
  const line = { color: colour("link"), width: 1, dash: "dot" };
  const dashed = { type: "line", yref: "paper", y0: 0, y1: 1, opacity: 0.45, line };
  const above = { y: 1, yref: "paper", yanchor: "bottom", yshift: 2, showarrow: false };
  const room = (high - low) * 0.005;
  const layout = {
    margin: { t: 20, r: 8, b: 26, l: 48 },
    font: { family: style.fontFamily, size: 11, color: colour("soft") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    barmode: "overlay",
    dragmode: mayTouch ? false : "zoom",
    hovermode: "x",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    shapes: releases.map(([x]) => ({ ...dashed, x0: x, x1: x })),
    annotations: [
      ...releases.filter(([, , , label]) => label).map(([x, , , label]) => ({ ...above, x, text: asText(label) })),
      ...offScaleLabels(chart, high, low, colour),
    ],
    xaxis: { type: "date", range: [...axis.range], ...tickList(axis.ticks), showgrid: false, ticklabelstandoff: 6 },
    yaxis: { ...tickList(chart.ticks), range: [low - room, high + room], gridcolor: colour("line"), zeroline: false },
  };
  Object.assign(layout.xaxis, { tickangle: 0, tickformat: "%-d %b %Y", nticks: 4 });
  Object.assign(layout.yaxis, { fixedrange: true, ticklabelstandoff: 4 });
  const canvas = element("div", { className: "zoomable", role: "img", ariaLabel: plot.firstElementChild.ariaLabel });
  plot.querySelector(".zoomable")?.remove();
  plot.append(canvas);
  Plotly.newPlot(canvas, traces, layout, { displayModeBar: false, showTips: false, doubleClick: false });
  followClicks(canvas, axis, followZoom(canvas, axis));
}

// The axis's own ticks are too few for a part of it. A double click shows the whole period again.
function followZoom(canvas, axis) {
  canvas.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) Plotly.relayout(canvas, { "xaxis.tickmode": "auto" });
  });
  return () => Plotly.relayout(canvas, { "xaxis.range": [...axis.range], "xaxis.tickmode": "array" });
}

// A tap only shows the tip. A click waits, since it may be the first half of a double click.
function followClicks(canvas, axis, resetZoom) {
  let waiting;
  let mayOpen = false;
  let lastPress = -Infinity;
  const press = (event) => {
    clearTimeout(waiting);
    const isSecond = event.timeStamp - lastPress < DOUBLE_CLICK_MS;
    [mayOpen, lastPress] = [event.pointerType === "mouse" && !isSecond, event.timeStamp];
    if (isSecond) resetZoom();
  };
  canvas.addEventListener("pointerdown", press, true);
  canvas.on("plotly_click", ({ points }) => {
    const url = axis.urls[points.find((point) => point.data.x === axis.middles)?.pointIndex];
    if (url && mayOpen) waiting = setTimeout(() => (location.href = url), DOUBLE_CLICK_MS);
  });
}

// Drawing is slow, so a chart is drawn only as it nears the screen, and again when its width or the theme changes.
function drawChartsWhenNear(plots) {
  const [near, drawnAtWidth] = [new Set(), new Map()];
  const draw = (plot) => {
    if (!near.has(plot) || !plot.clientWidth || drawnAtWidth.get(plot) === plot.clientWidth) return;
    drawnAtWidth.set(plot, plot.clientWidth);
    drawChart(plot);
  };
  // One task each keeps the page responsive.
  const drawAll = () => matchMedia("screen").matches && near.forEach((plot) => setTimeout(draw, 0, plot));
  const note = (changes) => {
    for (const { target, isIntersecting } of changes) near[isIntersecting ? "add" : "delete"](target);
    drawAll();
  };
  const observer = new IntersectionObserver(note, { rootMargin: "100px" });
  plots.forEach((plot) => observer.observe(plot));
  addEventListener("resize", drawAll);
  matchMedia("(prefers-color-scheme: dark)").onchange = () => {
    drawnAtWidth.clear();
    drawAll();
  };
}

const plots = document.querySelectorAll("[data-chart]");
if (plots.length) addEventListener("load", () => loadScript("plotly.min.js").then(() => drawChartsWhenNear(plots)));
