// Importing past batches: choosing files and folders, and what is shown once they are stored.

import { path, post } from "../api.js";
import { button, emptyNote, h, panel, setContent, showMessage } from "../dom.js";
import { batchLink, countBatches, pluralise } from "../format.js";
import { formDialog, reasonInput } from "../forms.js";
import { hasRole } from "../state.js";
import { onDrop, Upload } from "../upload.js";
import { importPreview } from "./batch-import-preview.js";
import { trainModel } from "./model-training.js";

// The service's own limits. They are checked here too, so that a large folder is refused before it is read.
const [MAX_FILES, MAX_MIB] = [500, 64];

export const importButton = (options) =>
  button("Import past batches", () => location.assign("#/batches/import"), options);

function discardDialog(names, discarded) {
  const remaining = new Set(names);
  async function submit(values) {
    for (const name of remaining) {
      await post(path`batches/${name}/discard`, values);
      remaining.delete(name);
    }
    discarded();
    showMessage(`Discarded ${countBatches(names.length)}.`);
  }
  const effect = `${names.join(", ")} will not be trained on. You can restore them, or import them again.`;
  formDialog(`Discard ${countBatches(names.length)}`, [h("p", effect), reasonInput()], "Discard", submit);
}

function receipt({ batches, added, conditions, additions }, close) {
  const names = batches.filter((each) => each.new).map((each) => each.name);
  const counts = { assay: added, condition: conditions, addition: additions };
  const parts = [
    ...(names.length ? [countBatches(names.length)] : []),
    ...Object.entries(counts).flatMap(([word, count]) => (count ? [pluralise(count, word)] : [])),
  ];
  return [
    h("p", { role: "status" }, parts.length ? `Stored ${parts.join(", ")}.` : "All of this was stored before."),
    h(
      ".row",
      batches.map((each) => batchLink(each.name)),
    ),
    h(
      ".row",
      button("Train a model", () => trainModel(() => location.assign("#/models")), { main: true }),
      names.length > 0 && button("Discard the new batches", () => discardDialog(names, close)),
    ),
  ];
}

/** Files of past batches with what the engineer has said about them. */
class BatchUpload extends Upload {
  route = "batches/uploads";

  content(found) {
    return importPreview(this, found);
  }

  async store() {
    const stored = await this.confirm();
    this.show(
      receipt(stored, () => this.show()),
      "Imported",
    );
  }
}

/** Each file in a dropped file or folder, as a pair of its name with its folders and the file. */
async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const reader = entry.createReader();
  const found = [];
  let entries;
  // A browser gives a folder's entries in parts, and an empty part at the end.
  do {
    entries = await new Promise((...ends) => reader.readEntries(...ends));
    for (const each of entries) found.push(...(await filesIn(each)));
  } while (entries.length && found.length <= MAX_FILES);
  return found;
}

export function importPage() {
  if (!hasRole("engineer")) return emptyNote("Past batches are imported by an engineer.");
  const shown = h(".stack");
  const problem = h("p.error", { role: "alert" });
  // The upload that is being previewed. Further files are added to it.
  let upload;

  function show(content, title = "Preview") {
    if (!content) upload = null;
    setContent(shown, content && panel(title, h(".stack.preview", content)));
  }

  async function add(finding) {
    setContent(problem);
    try {
      const named = await finding;
      if (!named.length) return;
      const all = new Map([...(upload?.files ?? []).map((file) => [file.name, file]), ...named]);
      const bytes = [...all.values()].reduce((sum, file) => sum + file.size, 0);
      if (all.size > MAX_FILES || bytes > MAX_MIB * 2 ** 20)
        throw new Error(`An import takes up to ${MAX_FILES} files and ${MAX_MIB} MiB. Import the batches in parts.`);
      // Keep copies, so that what is stored is what was previewed, even if a file is saved again meanwhile.
      const copies = await Promise.all(
        [...all].map(async ([name, file]) => new File([await file.arrayBuffer()], name)),
      );
      upload ??= new BatchUpload([], show);
      upload.files = copies;
      show(emptyNote("Reading the files…"));
      await upload.preview();
    } catch (error) {
      setContent(problem, error.message);
    }
  }

  function picker(label, attributes) {
    function onchange() {
      add([...field.files].map((file) => [file.webkitRelativePath || file.name, file]));
      // The field is emptied, so that choosing the same file again after fixing it counts as a change.
      field.value = "";
    }
    const field = h("input", { type: "file", hidden: true, onchange, ...attributes });
    return [button(label, () => field.click()), field];
  }

  const zone = h(
    ".drop",
    h("p", "Drop the batches' folders or files here, as they are: online readings, spectra, lab results and metadata."),
    h(".row", picker("Choose a folder", { webkitdirectory: true }), picker("Choose files", { multiple: true })),
    h(
      "p.small.faint",
      `You see a preview first, and can add more files to it: up to ${MAX_FILES} files and ${MAX_MIB} MiB.`,
    ),
  );
  onDrop(zone, ({ items }) => {
    const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    add(Promise.all(entries.map(filesIn)).then((found) => found.flat()));
  });
  return [h("h1", "Import past batches"), h("section.panel.stack", zone, problem), shown];
}
