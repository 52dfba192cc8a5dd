
// Redraws the dashboard's SVG trends with Plotly, so that they zoom and their points open their run.
function drawChart(plot) {
  const { bars, points, x, y } = JSON.parse(plot.dataset.chart);
  const colour = (name) => getComputedStyle(plot).getPropertyValue(`--${name}`);
  // Plotly reads a subset of HTML in labels, and these come from results.
  const asText = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const ticks = (axis) => ({ tickvals: axis.map(([value]) => value), ticktext: axis.map(([, text]) => asText(text)) });
  const trace = {
    y: points.map(([value]) => value),
    hovertext: points.map(([, , tip]) => asText(tip)),
    hoverinfo: "text",
    ...(bars
      ? { type: "bar", width: Math.min(0.75, points.length * 0.06), marker: { color: points.map(([, tone]) => colour(tone)) } }
      : { mode: "lines+markers", line: { color: colour("trend"), width: 1.75 }, marker: { size: 3.5 } }),
  };
  const [high, low] = [y[0][0], y.at(-1)[0]];
  const margin = (high - low) * 0.04;
  const layout = {
    margin: { t: 8, r: 20, b: 20, l: 48 },
    font: { family: getComputedStyle(plot).fontFamily, size: 11, color: colour("soft") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    hovermode: "closest",
    hoverdistance: 60,
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    xaxis: { ...ticks(x), range: [-0.6, points.length - 0.4], showgrid: false, zeroline: false, tickangle: 0 },
    yaxis: { ...ticks(y), range: [low - margin, high + margin], gridcolor: colour("line"), zeroline: false, fixedrange: true, ticklabelstandoff: 4 },
  };
  const canvas = element("div", { className: "zoomable", role: "img", ariaLabel: (plot.label ??= plot.firstElementChild.ariaLabel) });
  plot.replaceChildren(canvas);
  Plotly.newPlot(canvas, [trace], layout, { displayModeBar: false, responsive: true, showTips: false });
  canvas.on("plotly_click", (event) => (location.href = points[event.points[0].pointIndex][3]));
}

const plots = document.querySelectorAll("[data-chart]");
if (plots.length) {
  loadScript("plotly.min.js").then(() => {
    plots.forEach(drawChart);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => plots.forEach(drawChart);
  });
}
