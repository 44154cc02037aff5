// Uploading a file of lab results. It is previewed first, and then stored completely or not at all.

import { post } from "../api.js";
import { badge, button, emptyNote, h, panel, showMessage, table } from "../dom.js";
import { formatAge, formatAssay, NO_VALUE, pluralise } from "../format.js";
import { form, optionalInput } from "../forms.js";

const MAX_ROWS = 500;
const OUTCOMES = { added: "new", unchanged: "already stored", corrected: "corrects a stored result" };

function outcome(line) {
  if (line.error) return [badge("error", "bad"), " ", line.error];
  return [OUTCOMES[line.outcome], line.status === "undecided" && [" ", badge("replicates differ", "warn")]];
}

const COLUMNS = {
  "#Row": (line) => line.line,
  Column: (line) => line.column,
  Sample: (line) => line.sample,
  Batch: (line) => line.batch,
  "#Age": (line) => formatAge(line.time_h),
  "#Result": (line) => (line.value == null ? NO_VALUE : formatAssay(line)),
  Outcome: outcome,
};

/** The drop zone for a file. `show(content)` puts the preview on the page, and `show()` removes it. */
export function uploadZone(show) {
  let latestPreview = 0;

  async function preview(file, reason) {
    latestPreview += 1;
    const thisPreview = latestPreview;
    // The answer for an earlier file must not replace the preview of a later one.
    const showPanel = (...content) => thisPreview === latestPreview && show(panel(`Preview of ${file.name}`, content));
    const cancel = button("Cancel", () => show());
    showPanel(emptyNote("Reading the file…"));
    try {
      // Keep a copy, so that what is stored is what was previewed, even if the file is saved again meanwhile.
      const copy = new File([await file.arrayBuffer()], file.name);
      const body = new FormData();
      body.set("file", copy);
      if (reason) body.set("reason", reason);
      const found = await post("assays/uploads", body, { preview: true });
      const errors = found.results.filter((line) => line.error);
      const store = async () => {
        const stored = await post("assays/uploads", body);
        show();
        showMessage(`Stored ${pluralise(stored.added + stored.corrected, "result")} from ${file.name}.`);
      };
      const needsReason = errors.some((line) => line.error.includes("give a reason"));
      showPanel(
        h(
          "p",
          { role: "status" },
          errors.length
            ? [
                badge(pluralise(errors.length, "error"), "bad"),
                " Nothing is stored. Fix the file, then choose it again.",
              ]
            : `${found.added} new, ${found.corrected} corrected, ${found.unchanged} already stored. ` +
                "Nothing is stored until you confirm.",
        ),
        found.notes.map((note) => h("p.small.faint", `Note: ${note}`)),
        table(COLUMNS, [...errors, ...found.results.filter((line) => !line.error)].slice(0, MAX_ROWS)),
        found.results.length > MAX_ROWS &&
          h("p.faint", `These are ${MAX_ROWS} of ${found.results.length} results, errors first.`),
        needsReason &&
          form(optionalInput("Reason for the corrections", "reason"), "Preview again", (values) =>
            preview(copy, values.reason),
          ),
        h(".row", !errors.length && button("Confirm and store", store, { main: true }), cancel),
      );
    } catch (error) {
      showPanel(h("p.error", { role: "alert" }, error.message), h(".row", cancel));
    }
  }

  const picker = h("input", { type: "file", "aria-label": "File of results" });
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    // The field is emptied, so that choosing the same file again after fixing it counts as a change.
    if (file)
      preview(file).then(() => {
        picker.value = "";
      });
  });
  const zone = h(
    ".drop",
    h("p", "Drop a sheet or an analyser's export here, as it is: CSV, text or Excel."),
    picker,
    h(
      "p.small.faint",
      "Each row needs a logged sample's id, or a batch with its age or time. You see a preview first.",
    ),
  );
  for (const kind of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(kind, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop" && event.dataTransfer.files.length) preview(event.dataTransfer.files[0]);
    });
  }
  return zone;
}
