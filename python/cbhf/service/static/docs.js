// The API reference, from the OpenAPI description.

import { $, element } from "./dom.js";

const api = await (await fetch("openapi.json")).json();
const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").at(-1)] : schema);
const prose = (text = "") => text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));

function kind(schema) {
  if (schema.anyOf) return [...new Set(schema.anyOf.map(kind))].join(" | ");
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return `[${kind(schema.items)}]`;
  return resolved(schema).type ?? "any";
}

function table(title, rows) {
  const row = ([name, type, words]) =>
    element("tr", {}, element("td", {}, element("code", {}, name)), element("td", {}, type), element("td", {}, ...prose(words)));
  return rows.length ? [element("h3", { class: "caption" }, title), element("table", {}, ...rows.map(row))] : [];
}

function fields(message, marksRequired) {
  const schema = message?.content?.["application/json"]?.schema ?? {};
  const { properties = {}, required = [] } = resolved(schema.items ?? schema);
  return Object.entries(properties).map(([name, field]) => [
    name,
    kind(field) + (marksRequired && required.includes(name) ? ", required" : ""),
    field.description,
  ]);
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);
for (const tag of new Set(operations.map(({ tags }) => tags[0]))) {
  $("main").append(element("h2", {}, tag));
  for (const { path, method, tags, description, parameters = [], requestBody, responses } of operations) {
    if (tags[0] !== tag) continue;
    const query = parameters.filter((one) => one.in === "query");
    $("main").append(
      element(
        "details",
        { class: "card", open: tag === "application" && "" },
        element("summary", {}, element("span", { class: "pill" }, method.toUpperCase()), element("code", {}, path)),
        element("p", {}, ...prose(description)),
        ...table("Query", query.map(({ name, schema, description }) => [name, kind(schema), description])),
        ...table("Body", fields(requestBody, true)),
        ...table("Reply", fields(responses[200], false)),
      ),
    );
  }
}
const errors = Object.entries(operations[0].responses).filter(([status]) => status >= 400);
$("main").append(
  element("h2", {}, "Errors"),
  element("div", { class: "card" }, ...table("A refused request changes nothing", errors.map(([status, { description }]) => [status, "{detail}", description]))),
);
