// Uploading a file of lab results. It is previewed first, and then stored completely or not at all.

import { button, emptyNote, h, panel, setContent, showMessage } from "../dom.js";
import { pluralise } from "../format.js";
import { onDrop, Upload } from "../upload.js";
import { previewContent } from "./lab-preview.js";
import { profilesDialog } from "./lab-profiles.js";

/** One file of results with what the analyst has said about it. */
class LabUpload extends Upload {
  route = "assays/uploads";
  takesReason = true;

  constructor(file, show) {
    super([file], show);
    this.file = file;
  }

  content(found) {
    return previewContent(this, found);
  }

  async store(profileName) {
    const stored = await this.confirm({ save_profile: profileName });
    const saved = profileName ? ` Saved the profile ${stored.profile}.` : "";
    showMessage(`Stored ${pluralise(stored.added + stored.corrected, "result")} from ${this.file.name}.${saved}`);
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
      await new LabUpload(copy, update).preview();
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
  onDrop(zone, ({ files }) => files.length && open(files[0]));
  return [zone, h(".row", button("Profiles of files", profilesDialog))];
}
