// Importing and exporting clients.

/** @import { Query } from "../address.js" */

import { exportClients, importClients } from "../api/service.js";
import { openDialog } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field, optionalValue, select, textInput } from "../ui/fields.js";
import { count, plural } from "../ui/format.js";
import { reportDone, reportFailure } from "../ui/toast.js";

const BLANK_TIERS = [
  { value: "", label: "Refuse the file" },
  { value: "skip", label: "Skip the row" },
  { value: "default", label: "Give the default tier" },
];

/**
 * @param {Query} filters
 * @param {HTMLButtonElement} trigger It is disabled meanwhile.
 */
export async function downloadClients(filters, trigger) {
  trigger.disabled = true;
  await reportFailure(async () => {
    // Without a byte order mark, a spreadsheet may not read the file as UTF-8.
    const file = new Blob(["\uFEFF", await exportClients(filters)], { type: "text/csv" });
    const href = URL.createObjectURL(file);
    el("a", { href, download: "clients.csv" }).click();
    URL.revokeObjectURL(href);
  });
  trigger.disabled = false;
}

export function openImportDialog() {
  const file = el("input", { type: "file", required: true });
  const clientColumn = textInput({ placeholder: "client" });
  const tierColumn = textInput({ placeholder: "tier" });
  const blank = select(BLANK_TIERS);
  const body = [
    el("p", {}, "Each row replaces its client's plan, and other clients stay. If a row is faulty, nothing changes."),
    field("CSV file", file),
    el("div", { class: "field-pair" }, field("Column of ids", clientColumn), field("Column of tiers", tierColumn)),
    field("If a tier is blank", blank),
  ];
  openDialog({ title: "Import clients", body, submitLabel: "Import" }, async () => {
    const [chosen] = file.files ?? [];
    const columns = { client: optionalValue(clientColumn), tier: optionalValue(tierColumn) };
    const { imported, changed, skipped } = await importClients(chosen, { ...columns, blank: blank.value });
    const warnings = skipped ? [`it skipped ${plural(skipped, "row")} with a blank cell`] : [];
    reportDone(`Imported ${plural(imported, "client")}, of which ${count(changed)} changed.`, warnings);
  });
}
