// What the API's own document says of its requests. The forms are built from it.

import { get } from "./api.js";

let api;

export async function loadSchema() {
  api ??= await get("openapi.json");
}

const resolved = (schema) =>
  schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema;

/** Each form that a field may take. */
export const formsOf = (schema) =>
  resolved(schema).anyOf ? resolved(schema).anyOf.flatMap(formsOf) : [resolved(schema)];

/** The fields of an object, or of each entry of a mapping. */
export function fieldsOf(schema) {
  const form = formsOf(schema).find((each) => each.type === "object");
  return (
    form?.properties ??
    (form?.additionalProperties?.$ref ? fieldsOf(form.additionalProperties) : null)
  );
}

export const requestFields = (analysis) =>
  fieldsOf(api.paths[`/v1/${analysis}`].post.requestBody.content["application/json"].schema);
export const dataFields = (analysis) => fieldsOf(requestFields(analysis).data);
export const uploadRoute = () => api.paths["/v1/datasets"].post;

/** Those of `names` that `owner` sets to other than their default. */
export const changes = (owner, fields, names = Object.keys(fields)) =>
  names.filter(
    (name) =>
      owner[name] !== undefined &&
      JSON.stringify(owner[name]) !== JSON.stringify(fields[name].default),
  );

const hasForm = (schema, title) => formsOf(schema).some((form) => form.title === title);
export const takesColumn = (schema) => hasForm(schema, "A column's name");
export const takesColumns = (schema) => hasForm(schema, "Column names");

/** All that a field may hold, or null if that cannot be listed. */
export function choicesOf(schema) {
  const forms = formsOf(schema).filter((form) => form.type !== "null");
  const lists = forms.map(
    (form) =>
      form.enum ?? ("const" in form ? [form.const] : form.type === "boolean" && [true, false]),
  );
  return lists.every(Boolean) ? lists.flat() : null;
}
