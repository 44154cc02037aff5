// The spectra of one batch: some from across it, the newest in front, and the state of the probe.

import { get } from "../api.js";
import { badge, h, setContent, toggleButton, updateContent } from "../dom.js";
import { formatAge, pluralise, timeElement } from "../format.js";
import { oneAtATime } from "../page.js";
import { COLOURS } from "../plot.js";
import { BANDS_EXPLAINED, drawSpectra } from "./spectra-chart.js";

const RELOAD_S = 5;

/** From a pale blue at inoculation to a deep one at the newest spectrum. */
const colourAt = (share) => `hsl(208, 55%, ${Math.round(84 - 36 * share)}%)`;

function traces({ spectra }, isCurrent) {
  const newest = spectra.at(-1);
  return spectra.map((spectrum, index) => {
    const age = formatAge(spectrum.time_h);
    const inFront = { color: isCurrent ? COLOURS.ink : COLOURS.faint, width: 2, dash: isCurrent ? "solid" : "dot" };
    const behind = { color: colourAt(spectrum.time_h / (newest.time_h || 1)), width: 1 };
    return {
      x: spectrum.axis,
      y: spectrum.intensities,
      mode: "lines",
      line: spectrum === newest ? inFront : behind,
      name: spectrum === newest ? `${age} (last)` : age,
      showlegend: [0, (spectra.length - 1) >> 1, spectra.length - 1].includes(index),
      hovertemplate: `${age}${spectrum.fault ? ", faulty" : ""}: %{y:.4~g} at %{x:.5~g}<extra></extra>`,
    };
  });
}

function summary({ count, spectra }, problem) {
  const newest = spectra.at(-1);
  return [
    problem && h("p", badge("No current spectrum", "bad"), " Cause: ", problem),
    newest?.fault && h("p", badge("The last spectrum is faulty", "warn"), " ", newest.fault),
    h(
      "p.small",
      newest
        ? [
            `The last spectrum is from ${formatAge(newest.time_h)}`,
            newest.time && [" (", timeElement(newest.time), ")"],
            `. Shown: ${spectra.length} of ${pluralise(count, "spectrum", "spectra")}, the later the darker.`,
          ]
        : "This batch has no spectrum.",
    ),
  ];
}

/**
 * The panel of a batch's spectra, which stays hidden if it has no probe. Its `probes()` gives their names.
 * `vessel` gives the vessel's live state while it runs the batch.
 */
export function spectraPanel(page, route, vessel) {
  const [probes, status, explanation] = [h(".row"), h(".stack.live"), h("div")];
  const chart = h("div", { role: "img", "aria-label": "Spectra from across the batch" });
  const error = h("p.error", { role: "alert" });
  const title = h(".row", h("h2.grow", "Spectra"), probes);
  const node = h("section.panel.stack", { "aria-label": "Spectra", hidden: true });
  node.append(title, error, status, chart, explanation);
  let probe, loadedAt;
  let names = [];
  node.probes = () => names;
  const progress = () => `${vessel()?.time} ${vessel()?.problem}`;

  function choose(name) {
    probe = name;
    return reload();
  }

  async function show(found) {
    names = found.probes;
    node.hidden = !found.probe;
    if (!found.probe || page.signal.aborted) return;
    // A silent source closes no frame, so only the vessel's state can tell of it.
    const problem = vessel()?.problem ?? found.problem;
    const tab = (name) => toggleButton(name, name === found.probe, () => choose(name));
    updateContent(probes, [found.probes, found.probe], () =>
      found.probes.length > 1 ? found.probes.map(tab) : h("span.faint", found.probe),
    );
    setContent(status, summary(found, problem));
    const models = found.models.map(({ model, version }) => `${model} version ${version}`).join(", ");
    setContent(explanation, models ? h("p.small.faint", `The bands of ${models}. ${BANDS_EXPLAINED}`) : null);
    chart.hidden = !found.spectra.length;
    if (!chart.hidden) await drawSpectra(chart, traces(found, !problem), found.models);
  }

  const reload = oneAtATime(async () => {
    loadedAt = progress();
    try {
      await show(await get(`${route}/spectra`, { probe }));
      setContent(error);
    } catch (failure) {
      [probe, loadedAt] = [];
      setContent(error, failure.message);
    }
  });

  page.on("change", reload);
  page.every(RELOAD_S, () => loadedAt !== progress() && reload());
  page.signal.addEventListener("abort", () => window.Plotly?.purge(chart));
  reload();
  return node;
}
