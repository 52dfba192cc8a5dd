
// Redraws the SVG charts with Plotly, so that they zoom and a click on a point opens its worst run.
const DOUBLE_CLICK_MS = 400;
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
  const beside = chart.shape === "bars" ? chart.series.length : 1;
  const widths = axis.days.map((days) => (Math.min(days * 0.8, axis.length * 0.12) * DAY_MS) / beside);
  return chart.series.map(([tone, values], position) => ({
    x: axis.middles,
    y: values.map((value) => (value === null ? null : Math.min(Math.max(value, low), high))),
    // Each tip speaks for all series, so the first that has a value there carries it.
    hovertext: hovertext.map((tip, at) => (chart.series.findIndex(([, own]) => own[at] !== null) === position ? tip : "")),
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
  const dashed = { type: "line", yref: "paper", y0: 0, y1: 1, line: { color: colour("link"), width: 1, dash: "dot" } };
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
  Object.assign(layout.xaxis, { tickangle: 0, hoverformat: " " });
  Object.assign(layout.yaxis, { fixedrange: true, ticklabelstandoff: 4 });
  const canvas = element("div", { className: "zoomable", role: "img", ariaLabel: plot.firstElementChild.ariaLabel });
  plot.querySelector(".zoomable")?.remove();
  plot.append(canvas);
  const options = { displayModeBar: false, showTips: false, doubleClick: "reset", doubleClickDelay: DOUBLE_CLICK_MS };
  Plotly.newPlot(canvas, traces, layout, options);
  dateTicksWhenZoomed(canvas);
  openRunOnClick(canvas, axis);
}

function dateTicksWhenZoomed(canvas) {
  const whole = String(canvas.layout.xaxis.range.map(Date.parse));
  canvas.on("plotly_relayout", () => {
    const tickmode = String(canvas.layout.xaxis.range.map(Date.parse)) === whole ? "array" : "auto";
    if (tickmode === (canvas.layout.xaxis.tickmode ?? "array")) return;
    Plotly.relayout(canvas, { "xaxis.tickmode": tickmode, "xaxis.tickformat": "%-d %b %Y", "xaxis.nticks": 4 });
  });
}

// A tap only shows the tip. A click waits, since it may be the first half of a double click that resets the zoom.
function openRunOnClick(canvas, axis) {
  let waiting, pointer, pressed = -Infinity, isSecond;
  const press = (event) => {
    clearTimeout(waiting);
    [pointer, isSecond, pressed] = [event.pointerType, event.timeStamp - pressed < DOUBLE_CLICK_MS, event.timeStamp];
  };
  canvas.addEventListener("pointerdown", press, true);
  canvas.on("plotly_click", ({ points }) => {
    const url = axis.urls[points.find((point) => point.data.x === axis.middles)?.pointIndex];
    if (url && pointer === "mouse" && !isSecond) waiting = setTimeout(() => (location.href = url), DOUBLE_CLICK_MS);
  });
}

// A chart is drawn when its period is first shown, and again whenever its width or the theme changes.
const plots = [...document.querySelectorAll("[data-chart]")];
if (plots.length) {
  loadScript("plotly.min.js").then(() => {
    const drawn = new Map();
    const draw = (plot) => {
      if (!plot.clientWidth || drawn.get(plot) === plot.clientWidth || matchMedia("print").matches) return;
      drawn.set(plot, plot.clientWidth);
      drawChart(plot);
    };
    const sizes = new ResizeObserver((changes) => changes.forEach(({ target }) => setTimeout(draw, 0, target)));
    plots.forEach((plot) => sizes.observe(plot));
    matchMedia("(prefers-color-scheme: dark)").onchange = () => {
      drawn.clear();
      plots.forEach(draw);
    };
  });
}
