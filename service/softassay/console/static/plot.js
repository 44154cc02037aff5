// Plotly, loaded when the first chart is needed.

import { h } from "./dom.js";

export const COLOURS = { trace: "#27496d", ink: "#1c2126", faint: "#565e66", warn: "#c98700", bad: "#b3161b" };

let loading;

/** Load Plotly once. After a failure, the next call tries again. */
export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The chart library did not load. Reload the page."));
    };
    document.head.append(h("script", { src: "static/plotly/plotly.min.js", onload: resolve, onerror }));
  });
  return loading;
}

/** Escape a user's text, because Plotly interprets some markup, and placeholders in hover texts. */
export const escapeForPlotly = (text) => text.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

/** The size of 1 rem in pixels. */
export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
export const axis = (title, more) => ({
  title: { text: title, standoff: 6 },
  gridcolor: "#e1e3e6",
  linecolor: "#c3c7cc",
  zeroline: false,
  automargin: true,
  ...more,
});

/** Draw or update a chart in the console's style. */
export async function plot(node, traces, layout) {
  await loadPlotly();
  const font = { family: getComputedStyle(document.body).fontFamily, size: 0.85 * rem(), color: COLOURS.ink };
  const defaults = {
    font,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "#fbfbfc",
    margin: { l: 4.5 * rem(), r: 10, t: 10, b: 10 },
  };
  // After a resize, Plotly takes its height from the node.
  node.style.height = `${layout.height}px`;
  await Plotly.react(
    node,
    traces,
    { ...defaults, ...layout },
    { displayModeBar: false, responsive: true, showTips: false, doubleClick: "autosize" },
  );
}
