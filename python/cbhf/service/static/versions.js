// The kept versions of the model, and the list of who changed what.

import { announceChange, button, confirmChange } from "./dialog.js";
import { $, counted, dateAndTime, element } from "./dom.js";
import { PagedList } from "./paging.js";
import { report, request, slowRequest } from "./session.js";

const entry = (words, details, control) =>
  element("li", {}, element("span", { class: "name" }, words, element("small", {}, details.filter(Boolean).join(" · "))), control);

const confirmRestore = ({ number, time }) =>
  confirmChange({
    title: `Restore version ${number}?`,
    words: `The model goes back to how it was on ${dateAndTime(time)}. Today's model is kept as a version, so you can return to it.`,
    fields: [element("label", { class: "option" }, element("input", { type: "checkbox", name: "relearn" }), "Learn the answers and rewards since then again")],
    verb: "Restore",
    async job({ relearn }) {
      const { version } = await slowRequest("POST", `versions/${number}/restore?relearn=${Boolean(relearn)}`);
      return `Version ${number} is restored, as version ${version}.`;
    },
  });

function versionRow(version) {
  const { number, time, reason, by, decisions } = version;
  const restore = button("Restore", () => confirmRestore(version), { "aria-label": `Restore version ${number}` });
  return entry(`Version ${number}: ${reason}`, [dateAndTime(time), `after ${counted(decisions, "decision")}`, by], restore);
}

const listed = (ids) => (ids.length > 3 ? counted(ids.length, "decision") : ids.join(", "));

/** Each kind of change in words, from its details. Any other kind is shown by its name. */
const CHANGES = {
  action_added: ({ action }) => `Added ${action}`,
  action_removed: ({ action }) => `Removed ${action}`,
  action_renamed: ({ action, to }) => `Renamed ${action} to ${to}`,
  actions_merged: ({ actions, into }) => `Merged ${actions.join(", ")} into ${into}`,
  answer_changed: ({ id }) => `Changed the answer to ${id}`,
  erased: ({ ids }) => `Erased ${listed(ids)}`,
  retracted: ({ ids, expert }) => `Retracted answers${expert ? ` by ${expert}` : ""}${ids ? ` to ${listed(ids)}` : ""}`,
  learning_set: ({ enabled }) => `Switched learning ${enabled ? "on" : "off"}`,
  gate_set: () => "Changed the gate",
  experts_set: () => "Changed the experts' prices",
  limits_set: () => "Changed the deadlines",
  model_uploaded: ({ version }) => `Uploaded a model, as version ${version}`,
  version_restored: ({ restored, version }) => `Restored version ${restored}, as version ${version}`,
  snapshot_repaired: ({ restored }) => `Replaced a damaged model by version ${restored}`,
};

const changeRow = ({ time, by, kind, details }) =>
  entry(CHANGES[kind]?.(details) ?? kind.replaceAll("_", " "), [dateAndTime(time), by ?? "the server"]);

const changes = new PagedList($("changes"), "changes", { row: changeRow, empty: "Nothing has been changed.", pageSize: 10 });

export async function loadVersionsAndChanges() {
  const { versions } = await request("versions");
  $("versions").replaceChildren(...versions.map(versionRow));
  await changes.load();
}

$("keep").onclick = () =>
  slowRequest("POST", "versions").then(({ number }) => announceChange(`The model is kept as version ${number}.`), report);
