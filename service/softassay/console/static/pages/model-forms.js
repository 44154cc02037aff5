// Uploading a model.

import { getAll, post } from "../api.js";
import { showMessage } from "../dom.js";
import { formDialog, input } from "../forms.js";
import { versionName } from "./sensor-actions.js";

export const uploadModel = () =>
  formDialog(
    "Upload a model",
    [
      input("File", "file", { type: "file", hint: "A model file written by softassay train." }),
      input("Name", "name", { hint: "If a model has this name already, the file becomes its next version." }),
    ],
    "Upload",
    async (_, data) => {
      const stored = await post("models", data);
      const vessels = (await getAll("sensors"))
        .filter((each) => each.model === stored.name && each.version === stored.version && each.mode !== "retired")
        .map((each) => each.vessel);
      showMessage(
        vessels.length
          ? `This file was stored before as ${versionName(stored)}, which runs on ${vessels.join(", ")}.`
          : `Stored ${versionName(stored)}. Deploy it to run it on a vessel.`,
      );
    },
  );
