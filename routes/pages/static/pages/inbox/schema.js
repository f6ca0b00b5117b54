// Form fields from a JSON Schema. An agent wrote it, so nothing in it is taken on trust. The node checks the answer.

import { h, newId } from "../../lib/dom.js";
import { asText, capitalized } from "../../lib/format.js";
import { choices, field } from "../../ui/forms.js";

const DEEPEST = 3;
const LONG_TEXT = 200;
const INPUT_TYPES = new Map([["date", "date"], ["email", "email"], ["uri", "url"]]);

const numeric = (value) => (typeof value === "number" ? value : null);

/** Gives `fields`, and `read(values)` for the data. If one boolean is all that is required, the buttons stand for it. */
export function schemaFields(schema) {
  const needed = new Set(Array.isArray(schema?.required) ? schema.required : []);
  const only = needed.size === 1 ? schema.properties?.[[...needed][0]] : undefined;
  const decision = [schema, only].find((each) => each?.type === "boolean");
  return build(schema, "Answer", true, 0, decision);
}

function decided(schema, name) {
  const words = [name && `Approving says yes to “${asText(name)}”.`, schema.description && asText(schema.description)].filter(Boolean);
  return { fields: words.length ? h("p.hint", words.join(" ")) : [], read: () => true };
}

function build(schema, key, required, depth, decision) {
  if (decision && schema === decision) return decided(schema, schema.title || (depth && key));
  schema = Object(schema);
  const label = asText(schema.title ?? capitalized(key.replaceAll("_", " "))) + (required ? "" : " (optional)");
  if (schema.properties && depth < DEEPEST) return group(schema, label, required, depth, decision);
  // The property's own name could shadow one of the form element's.
  const name = newId();
  const hint = schema.description && asText(schema.description);
  return { fields: control(name, label, schema, { required, hint }), read: (values) => values[name] };
}

function group(schema, label, required, depth, decision) {
  const needed = required && Array.isArray(schema.required) ? schema.required : [];
  const members = Object.entries(schema.properties).map(([key, property]) => [key, build(property, key, needed.includes(key), depth + 1, decision)]);
  const fields = members.map(([, member]) => member.fields);
  function read(values) {
    const given = members.map(([key, member]) => [key, member.read(values)]).filter(([, value]) => value !== undefined);
    return given.length || required ? Object.fromEntries(given) : undefined;
  }
  return { fields: depth ? h("fieldset.group", h("legend", label), h(".stack", fields)) : fields, read };
}

function control(name, label, schema, { required, hint }) {
  const type = [schema.type].flat().find((each) => each !== "null");
  const value = schema.default === undefined ? null : asText(schema.default);
  if (Array.isArray(schema.enum)) {
    const options = [["", "Choose…"], ...schema.enum.map((option, place) => [String(place), asText(option)])];
    const preset = schema.enum.includes(schema.default) ? String(schema.enum.indexOf(schema.default)) : "";
    return field(name, label, { type: "select", options, value: preset, required, hint, parse: (place) => schema.enum[place] });
  }
  if (type === "array" && Array.isArray(schema.items?.enum) && schema.items.enum.length) {
    const options = schema.items.enum.map((option) => ({ value: option, label: asText(option) }));
    const parse = (picked) => (picked.length || required ? picked : undefined);
    return choices(name, label, options, { multiple: true, value: schema.default, parse });
  }
  if (type === "boolean") return field(name, label, { type: "checkbox", checked: schema.default === true, hint });
  if (type === "number" || type === "integer") {
    const range = { min: numeric(schema.minimum), max: numeric(schema.maximum), step: type === "integer" ? 1 : "any" };
    return field(name, label, { type: "number", value, required, hint, ...range, parse: (typed) => typed ?? undefined });
  }
  if (type === "string") {
    const kind = numeric(schema.maxLength) > LONG_TEXT ? "textarea" : INPUT_TYPES.get(schema.format);
    return field(name, label, { type: kind, value, required, hint, parse: (typed) => typed || undefined });
  }
  return field(name, label, { type: "textarea", class: "mono", placeholder: "JSON", value, required, hint, parse: parseJson });
}

export function parseJson(typed) {
  try {
    return typed ? JSON.parse(typed) : undefined;
  } catch {
    throw new Error("This is not valid JSON.");
  }
}
