// Which ages a batch's chart shows: the whole batch, its last hours, or a range that was dragged.

import { h, toggleButton, updateContent } from "../dom.js";

const CHOICES = [
  ["Last 6 h", 6],
  ["Last 48 h", 48],
  ["Whole batch", undefined],
];
/** The share of the last hours that is left free to their right, for the forecast of a running batch. */
const FORECAST_SHARE = 0.25;

/** The zoom buttons and the choice that they hold. `onChange` is called after each new choice. */
export function zoomControl(onChange) {
  const node = h(".row.chips");
  let choice = {};

  function showButtons() {
    updateContent(node, choice, () =>
      CHOICES.map(([label, lastH]) =>
        toggleButton(label, !choice.dragged && choice.lastH === lastH, () => choose({ lastH })),
      ),
    );
  }

  function choose(chosen) {
    choice = chosen;
    showButtons();
    onChange();
  }

  /** The first and last age to show of a batch that is `ageH` old now, or undefined for all of it. */
  function range(ageH, running) {
    const { lastH, dragged } = choice;
    if (!lastH) return dragged;
    const end = ageH || lastH;
    return [Math.max(0, end - lastH), running ? end + lastH * FORECAST_SHARE : end];
  }

  /** Take a drag or a double click in `chart` as a choice. Plotly must have drawn there once. */
  function listenTo(chart) {
    chart.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) choose({});
      else if ("xaxis.range[0]" in change || "xaxis.range[1]" in change)
        choose({ dragged: [...chart.layout.xaxis.range] });
    });
  }

  showButtons();
  return { node, range, listenTo, choice: () => choice };
}
