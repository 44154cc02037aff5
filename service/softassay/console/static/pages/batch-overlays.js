// The other batches that are drawn over a batch's chart.

import { get, getAll, path } from "../api.js";
import { button, h, setContent, showMessage, updateContent } from "../dom.js";
import { options } from "../forms.js";
import { oneAtATime } from "../page.js";
import { OVERLAY_STYLES } from "../plot.js";

/** The batches with which the next batch page starts. */
let handedOver = [];

/** Open the first batch's page with the others overlaid. */
export function showOverlaid([first, ...others]) {
  if (!others.length) throw new Error("Tick at least two batches to overlay.");
  if (others.length > OVERLAY_STYLES.length)
    throw new Error(`At most ${OVERLAY_STYLES.length + 1} batches fit in one chart. Untick some.`);
  handedOver = others;
  location.hash = path`#/batch/${first.name}`;
}

/** The list from which overlays are chosen, and a button to remove each. `onChange` draws the chart again. */
export function overlayControl(page, batch, onChange) {
  const picker = h("select", { "aria-label": "Overlay another batch" });
  const buttons = h(".row.chips");
  let others = [];
  let chosen = handedOver.map(({ id, name }, index) => ({ id, name, style: OVERLAY_STYLES[index] }));
  handedOver = [];

  function showControls() {
    const offered = others.filter(({ id }) => !chosen.some((each) => each.id === id)).map((each) => each.name);
    const picked = picker.value;
    updateContent(picker, offered, (names) => options([["", "Overlay a batch…"], ...names]));
    picker.value = offered.includes(picked) ? picked : "";
    setContent(
      buttons,
      chosen.map((overlay) =>
        button(
          [h("i.swatch", { style: `background: ${overlay.style.color}` }), `${overlay.name} ✕`],
          () => choose(chosen.filter((each) => each !== overlay)),
          { name: `Remove ${overlay.name}` },
        ),
      ),
    );
  }

  function choose(overlays) {
    chosen = overlays;
    showControls();
    onChange();
  }

  function add() {
    const other = others.find((each) => each.name === picker.value);
    if (!other) throw new Error("Choose a batch from the list first.");
    // An overlay keeps its style when another one is removed.
    const style = OVERLAY_STYLES.find((free) => !chosen.some((each) => each.style === free));
    if (!style) throw new Error(`At most ${OVERLAY_STYLES.length} batches can be overlaid. Remove one first.`);
    choose([...chosen, { id: other.id, name: other.name, style }]);
  }

  /** Follow batches that were started, renamed or discarded, and forget the curves, which may have changed. */
  const reload = oneAtATime(async () => {
    try {
      others = (await getAll("batches")).filter(({ id }) => id !== batch.id);
    } catch (error) {
      return showMessage(`The batches to overlay cannot be listed. ${error.message}`);
    }
    const hadOverlays = chosen.length > 0;
    chosen = chosen.flatMap(({ id, style }) =>
      others.filter((each) => each.id === id).map(({ name }) => ({ id, name, style })),
    );
    showControls();
    if (hadOverlays) onChange();
  });

  /** The overlays with their curves between `ages`. They are fetched once for each choice of `zoom`. */
  const load = (zoom, ages) =>
    Promise.all(
      chosen.map(async (overlay) => {
        if (overlay.zoom !== zoom) {
          const [trend, { items: compared }] = await Promise.all([
            get(path`batches/${overlay.id}/trend`, ages),
            get(path`batches/${overlay.id}/comparison`),
          ]);
          Object.assign(overlay, { zoom, trend, compared });
        }
        return overlay;
      }),
    );

  showControls();
  page.on("change", reload);
  reload();
  return { node: h(".row", picker, button("Overlay", add), buttons), load };
}
