// The dialog that exports many batches as one file.

import { download } from "../api.js";
import { h } from "../dom.js";
import { countBatches } from "../format.js";
import { formDialog, select } from "../forms.js";
import { modelFields } from "./batches-backtest.js";

const FORMATS = [
  ["csv", "CSV files in a zip file"],
  ["xlsx", "Excel workbook"],
  ["parquet", "Parquet files in a zip file"],
];

export async function exportBatches(batches) {
  const { fields, read } = await modelFields("Add a model's estimates, computed afterwards", "None");
  const content = [
    h("p.faint", "The file has tags, assays, conditions and additions, with units. It can be imported or trained on."),
    select("Format", "format", FORMATS),
    fields,
  ];
  formDialog(`Export ${countBatches(batches.length)}`, content, "Export", (values) =>
    download("export", { batch: batches.map((each) => each.id), format: values.format, ...read(values) }),
  );
}
