// Usage: node check.js openapi.json exchanges.json
//
// Prints each way in which the document is not valid OpenAPI, and each way in
// which an exchange differs from the document.
import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const [document, exchanges] = process.argv.slice(2).map((file) => JSON.parse(readFileSync(file, "utf8")));

const verdict = await new Validator().validate(structuredClone(document));
if (!verdict.valid) console.log("not valid OpenAPI:", JSON.stringify(verdict.errors));

// The document lets objects grow. Today's exchanges must have no member that it
// does not know.
function close(node) {
  if (node === null || typeof node !== "object") return;
  if (node.type === "object") node.additionalProperties ??= false;
  Object.values(node).forEach(close);
}
close(document);

// Strict mode refuses a keyword or a format that JSON Schema does not have.
const ajv = new Ajv({ strict: true, inlineRefs: false });
addFormats(ajv);
ajv.addFormat("uint64", true);
ajv.addVocabulary(["components"]);
ajv.addSchema({ components: document.components }, "document");

const validators = new Map();
function hold(what, schema, value) {
  const text = JSON.stringify(schema).replaceAll('"$ref":"#', '"$ref":"document#');
  if (!validators.has(text)) validators.set(text, ajv.compile(JSON.parse(text)));
  const validate = validators.get(text);
  if (!validate(value)) console.log(`${what}: ${ajv.errorsText(validate.errors)}: ${JSON.stringify(value)}`);
}

const follow = (node) => (node?.$ref ? node.$ref.split("/").slice(1).reduce((at, key) => at[key], document) : node);

function holdMessage(what, declared, content, header, body) {
  for (const [name, { required, schema }] of declared) {
    const value = header[name]?.[0];
    if (value !== undefined) hold(`${what} ${name}`, schema, schema.type === "integer" ? Number(value) : value);
    else if (required) console.log(`${what}: no ${name}`);
  }
  const media = content[header["Content-Type"][0]];
  if (media) hold(what, media.schema, JSON.parse(body));
  else console.log(`${what}: ${header["Content-Type"]} is not described`);
}

for (const e of exchanges) {
  const what = `${e.Path} (${e.Scene})`;
  const { parameters, requestBody, responses } = document.paths[e.Path].post;
  holdMessage(`${what} request`, parameters.map((p) => [p.name, p]), requestBody.content, e.RequestHeader, e.Request);

  const response = follow(responses[e.Status]);
  if (!response) {
    console.log(`${what}: status ${e.Status} is not described`);
    continue;
  }
  const headers = Object.entries(response.headers).map(([name, header]) => [name, follow(header)]);
  holdMessage(`${what} reply`, headers, response.content, e.Header, e.Reply);
  for (const name of Object.keys(e.Header)) {
    if (!/^(Content-|Date$)/.test(name) && !response.headers[name]) console.log(`${what}: ${name} is not described`);
  }
}
