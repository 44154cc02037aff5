// Uploading a file of lab results. It is previewed first, and then stored completely or not at all.

import { post } from "../api.js";
import { button, emptyNote, h, panel, setContent, showMessage } from "../dom.js";
import { pluralise } from "../format.js";
import { previewContent } from "./lab-preview.js";
import { profilesDialog } from "./lab-profiles.js";

/** One file with what the analyst has said about it. Each change previews it again. */
class Upload {
  /** Each step has a `label` for people, an `answer` for the service, and an optional `subject`. */
  steps = [];
  /** The other fields of the request: reason, profile and use_profile. */
  fields = {};
  /** What is typed but not sent yet, and which parts are unfolded, so that a new preview does not lose it. */
  drafts = {};
  isTyping = false;
  isPreviewing = false;
  #latestRequest = 0;

  constructor(file, show) {
    this.file = file;
    this.show = show;
  }

  /** Add an answer. It replaces an earlier one with the same subject. */
  answer(label, answer, subject) {
    this.steps = [...this.steps.filter((step) => !subject || step.subject !== subject), { label, answer, subject }];
    return this.preview();
  }

  undo(undone) {
    this.steps = this.steps.filter((step) => step !== undone);
    return this.preview();
  }

  set(fields) {
    Object.assign(this.fields, fields);
    return this.preview();
  }

  #send(moreFields, query) {
    const body = new FormData();
    body.set("file", this.file);
    body.set("answers", JSON.stringify(this.steps.map((step) => step.answer)));
    for (const [name, value] of Object.entries({ ...this.fields, ...moreFields })) {
      if (value != null) body.set(name, value);
    }
    return post("assays/uploads", body, query);
  }

  async preview() {
    this.#latestRequest += 1;
    const request = this.#latestRequest;
    this.isPreviewing = true;
    const found = await this.#send({}, { preview: true }).catch((error) => ({ failure: error.message }));
    if (request !== this.#latestRequest || this.isTyping) return;
    this.isPreviewing = false;
    this.show(previewContent(this, found));
  }

  async store(profileName) {
    if (this.isPreviewing) throw new Error("The preview is being updated. Look at it, then confirm.");
    const stored = await this.#send({ save_profile: profileName });
    this.cancel();
    const saved = profileName ? ` Saved the profile ${stored.profile}.` : "";
    showMessage(`Stored ${pluralise(stored.added + stored.corrected, "result")} from ${this.file.name}.${saved}`);
  }

  cancel() {
    this.#latestRequest += 1;
    this.show();
  }
}

/** The drop zone for a file. `show(content)` puts the preview on the page, and `show()` removes it. */
export function uploadZone(show) {
  let latestFile;

  async function open(file) {
    latestFile = file;
    const body = h(".stack.preview", emptyNote("Reading the file…"));
    show(panel(`Preview of ${file.name}`, body));
    try {
      // Keep a copy, so that what is stored is what was previewed, even if the file is saved again meanwhile.
      const copy = new File([await file.arrayBuffer()], file.name);
      // The end of an earlier file's upload must not remove the preview of a later one.
      const update = (content) => (content ? setContent(body, content) : latestFile === file && show());
      await new Upload(copy, update).preview();
    } catch (error) {
      setContent(body, h("p.error", { role: "alert" }, error.message));
    }
  }

  const picker = h("input", { type: "file", "aria-label": "File of results" });
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    if (file) open(file);
    // The field is emptied, so that choosing the same file again after fixing it counts as a change.
    picker.value = "";
  });
  const zone = h(
    ".drop",
    h("p", "Drop a sheet or an analyser's export here, as it is: CSV, text or Excel."),
    picker,
    h("p.small.faint", "You see a preview first. It asks whatever the file leaves open."),
  );
  for (const kind of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(kind, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop" && event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
    });
  }
  return [zone, h(".row", button("Profiles of files", profilesDialog))];
}
