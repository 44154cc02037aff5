// A file of results: previewed, then stored whole.

import { post } from "../api.js";
import { badge, button, empty, h, panel, say, table } from "../dom.js";
import { age, counted, NOTHING, result } from "../format.js";
import { form, optional } from "../forms.js";

const ROWS_SHOWN = 500;
const OUTCOMES = { added: "new", unchanged: "already stored", corrected: "corrects a stored result" };

const COLUMNS = {
  "#Row": (line) => line.line,
  Column: (line) => line.column,
  Sample: (line) => line.sample,
  Batch: (line) => line.batch,
  "#Age": (line) => age(line.time_h),
  "#Result": (line) => (line.value == null ? NOTHING : result(line)),
  Outcome: (line) => (line.error ? [badge("error", "bad"), " ", line.error] : [OUTCOMES[line.outcome], line.status === "undecided" && [" ", badge("replicates differ", "warn")]]),
};

/** `show` puts the preview on the page, or with nothing takes it away. */
export function uploader(show) {
  let latest;

  async function preview(file, reason) {
    const turn = (latest = {});
    const frame = (...content) => turn === latest && show(panel(`Preview of ${file.name}`, content));
    const cancel = button("Cancel", () => show());
    frame(empty("Reading the file…"));
    try {
      // A copy, so that what is confirmed is what was previewed even if the file is saved again.
      const copy = new File([await file.arrayBuffer()], file.name);
      const body = new FormData();
      body.set("file", copy);
      if (reason) body.set("reason", reason);
      const found = await post("assays/uploads", body, { preview: true });
      const wrong = found.results.filter((line) => line.error);
      const store = async () => {
        const stored = await post("assays/uploads", body);
        show();
        say(`Stored ${counted(stored.added + stored.corrected, "result")} from ${file.name}.`);
      };
      const corrects = wrong.some((line) => line.error.includes("give a reason"));
      frame(
        h("p", { role: "status" }, wrong.length
          ? [badge(counted(wrong.length, "error"), "bad"), " Nothing is stored. Fix the file, then choose it again."]
          : `${found.added} new, ${found.corrected} corrected, ${found.unchanged} already stored. Nothing is stored until you confirm.`),
        found.notes.map((note) => h("p.small.faint", `Note: ${note}`)),
        table(COLUMNS, [...wrong, ...found.results.filter((line) => !line.error)].slice(0, ROWS_SHOWN)),
        found.results.length > ROWS_SHOWN && h("p.faint", `These are ${ROWS_SHOWN} of ${found.results.length} results, errors first.`),
        corrects && form(optional("Reason for the corrections", "reason"), "Preview again", (values) => preview(copy, values.reason)),
        h(".row", !wrong.length && button("Confirm and store", store, { main: true }), cancel),
      );
    } catch (error) {
      frame(h("p.error", { role: "alert" }, error.message), h(".row", cancel));
    }
  }

  const picker = h("input", { type: "file", "aria-label": "File of results" });
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    // Emptied, so that choosing the same file after fixing it counts as a change.
    if (file) preview(file).then(() => (picker.value = ""));
  });
  const zone = h(".drop", h("p", "Drop a sheet or an analyser's export here, as it is: CSV, text or Excel."), picker,
    h("p.small.faint", "Each row needs a logged sample's id, or a batch with its age or time. You see a preview first."));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(kind, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop" && event.dataTransfer.files.length) preview(event.dataTransfer.files[0]);
    });
  }
  return zone;
}
