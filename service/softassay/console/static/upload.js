// Files that are previewed first, and then stored completely or not at all.

import { post } from "./api.js";

/** Files with what a person has said about them. A subclass gives the `route`, and the `content` of a preview. */
export class Upload {
  /** Each step has a `label` for people, an `answer` for the service, and an optional `subject`. */
  steps = [];
  /** The other fields of the request, such as a reason. */
  fields = {};
  /** What is typed but not sent yet, and which parts are unfolded, so that a new preview does not lose it. */
  drafts = {};
  isTyping = false;
  isPreviewing = false;
  #latestRequest = 0;

  /** `show(content)` puts the preview on the page, and `show()` removes it. */
  constructor(files, show) {
    this.files = files;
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
    for (const file of this.files) body.append("file", file);
    body.set("answers", JSON.stringify(this.steps.map((step) => step.answer)));
    for (const [name, value] of Object.entries({ ...this.fields, ...moreFields })) {
      if (value != null) body.set(name, value);
    }
    return post(this.route, body, query);
  }

  async preview() {
    this.#latestRequest += 1;
    const request = this.#latestRequest;
    this.isPreviewing = true;
    const found = await this.#send({}, { preview: true }).catch((error) => ({ failure: error.message }));
    if (request !== this.#latestRequest || this.isTyping) return;
    this.isPreviewing = false;
    this.show(this.content(found));
  }

  /** Store what the preview shows, and remove the preview. Gives the service's answer. */
  async confirm(moreFields) {
    if (this.isPreviewing) throw new Error("The preview is being updated. Look at it, then confirm.");
    const stored = await this.#send(moreFields);
    this.cancel();
    return stored;
  }

  cancel() {
    this.#latestRequest += 1;
    this.show();
  }
}

/** Call `dropped` with the DataTransfer of whatever is dropped on `zone`. */
export function onDrop(zone, dropped) {
  for (const kind of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(kind, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop") dropped(event.dataTransfer);
    });
  }
}
