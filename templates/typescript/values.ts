// ---- Values, and their JSON

/**
 * A Go integer that may be too large for a number. It arrives as a number if it is a safe
 * integer, and otherwise as a bigint. A number that is not a safe integer is refused.
 */
export type Int64 = number | bigint;

/** A Go time.Duration, in nanoseconds. */
export type Nanoseconds = Int64;

/** A Go time.Time, as in RFC 3339. A Date would lose its nanoseconds and its offset. */
export type Rfc3339 = string;

/** Any JSON. An integer that is not safe is a bigint, and a fraction that a number would round is a JsonNumber. */
export type Json = null | boolean | string | number | bigint | JsonNumber | Json[] | { [key: string]: Json };

/** A number with all its digits, as Go's json.Number has it. */
export class JsonNumber {
  readonly text: string;

  constructor(text: string) {
    if (!/^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/.test(text)) throw new SyntaxError("the text is not a JSON number");
    this.text = text;
  }

  toString(): string {
    return this.text;
  }
}

type WireInteger = `${"int" | "uint"}${8 | 16 | 32 | 64}` | "bigint";

/** The JSON of a Go type. */
type WireType =
  | WireInteger
  | "bool" | "float" | "string" | "text" | "bytes" | "time" | "number" | "json" | "null"
  | readonly ["slice" | "map" | "pointer" | "quoted", WireType]
  | readonly ["array", WireType, length: number]
  | readonly ["struct", readonly WireField[], rest?: WireType]
  | readonly ["named", () => WireType]
  | readonly ["oneWay", sent: WireType, received: WireType];

/** A field that is "omitted" is left out when it is empty, and one that is "embedded" when a pointer is nil. */
type WireField = readonly [name: string, type: WireType, absence?: "omitted" | "embedded"];

const zeroTime = "0001-01-01T00:00:00Z";

function mismatch(path: string, wanted: string): never {
  throw new TypeError(`${path} must be ${wanted}`);
}

/** Returns the members of an object literal. A Map or a Date has none, and would be sent empty. */
function membersOf(value: unknown, path: string): { readonly [key: string]: unknown } {
  if (Object.prototype.toString.call(value) !== "[object Object]" || value instanceof JsonNumber) mismatch(path, "a plain object");
  return value as { readonly [key: string]: unknown };
}

/** Refuses an instance of a class, whose keys may not show all that it holds. An object literal of any realm passes. */
function checkPlain(value: unknown, path: string): unknown {
  const prototype: unknown = Object.getPrototypeOf(membersOf(value, path));
  return prototype === null || Object.getPrototypeOf(prototype) === null ? value : mismatch(path, "a plain object");
}

/** Returns a member, but not one that every object inherits, such as "constructor". */
function memberOf(object: { readonly [key: string]: unknown }, name: string): unknown {
  return name in Object.prototype && !Object.hasOwn(object, name) ? undefined : object[name];
}

function elementsOf(value: unknown, path: string): unknown[] {
  return Array.isArray(value) ? Array.from(value as unknown[]) : mismatch(path, "an array");
}

function checkText(value: unknown, path: string): string {
  if (typeof value !== "string") mismatch(path, "a string");
  return /\p{Surrogate}/u.test(value) ? mismatch(path, "text without half of a surrogate pair") : value;
}

function checkRange(type: WireInteger, n: bigint, path: string): bigint {
  if (type === "bigint") return n;
  const fitted = type.startsWith("u") ? BigInt.asUintN(Number(type.slice(4)), n) : BigInt.asIntN(Number(type.slice(3)), n);
  return fitted === n ? n : mismatch(path, `within the range of ${type}`);
}

/** Returns the JSON of a value. It throws rather than change the value. */
function encodeValue(type: WireType, value: unknown, path: string): string {
  if (typeof type === "string") return encodeLeaf(type, value, path);
  switch (type[0]) {
    case "named":
      return encodeValue(type[1](), value, path);
    case "oneWay":
      return encodeValue(type[1], value, path);
    case "pointer":
      return value === null ? "null" : encodeValue(type[1], value, path);
    case "quoted":
      return JSON.stringify(encodeValue(type[1], value, path));
    case "slice":
    case "array": {
      if (value === null && type[0] === "slice") return "null";
      const elements = elementsOf(value, path);
      if (type[0] === "array" && elements.length !== type[2]) mismatch(path, `an array of ${type[2]} elements`);
      return `[${elements.map((element, i) => encodeValue(type[1], element, `${path}[${i}]`)).join(",")}]`;
    }
    case "map":
      return value === null ? "null" : encodeObject([], type[1], checkPlain(value, path), path);
    case "struct":
      return encodeObject(type[1], type[2], value, path);
  }
}

function encodeObject(
  fields: readonly WireField[], rest: WireType | undefined, value: unknown, path: string,
  leaveOut?: (type: WireType, value: unknown) => boolean,
): string {
  const object = membersOf(value, path);
  const others = Object.keys(object).filter((key) => object[key] !== undefined && !fields.some(([name]) => name === key));
  const members: string[] = [];
  for (const [name, type] of [...fields, ...others.map((key) => [key, rest] as const)]) {
    const member = memberOf(object, name);
    if (type === undefined) throw new TypeError(`${path} has the unknown member ${JSON.stringify(name)}`);
    if (member === undefined) continue;
    const json = encodeValue(type, member, `${path}.${name}`);
    if (!leaveOut?.(type, member)) members.push(`${JSON.stringify(checkText(name, `a key of ${path}`))}:${json}`);
  }
  return `{${members.join(",")}}`;
}

function encodeLeaf(type: Extract<WireType, string>, value: unknown, path: string): string {
  switch (type) {
    case "null":
      return value === null ? "null" : mismatch(path, "null");
    case "bool":
      return typeof value === "boolean" ? String(value) : mismatch(path, "a boolean");
    case "float":
      if (!Number.isFinite(value)) mismatch(path, "a finite number");
      return Object.is(value, -0) ? "-0" : String(value);
    case "string":
    case "text":
    case "time":
      return JSON.stringify(checkText(value, path));
    case "number":
      return value instanceof JsonNumber ? value.text : mismatch(path, "a JsonNumber");
    case "bytes":
      if (value === null) return "null";
      if (!(value instanceof Uint8Array)) mismatch(path, "a Uint8Array or null");
      return `"${btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(""))}"`;
    case "json":
      if (value === null || typeof value === "boolean" || typeof value === "bigint" || value instanceof JsonNumber) return String(value);
      if (typeof value === "string") return encodeLeaf("string", value, path);
      // From 1e21 a number is written with an exponent, and no longer passes for an exact integer.
      if (typeof value === "number") return encodeLeaf(Math.abs(value) >= 2 ** 53 && Math.abs(value) < 1e21 ? "bigint" : "float", value, path);
      return encodeValue([Array.isArray(value) ? "slice" : "map", "json"], value, path);
    default:
      if (typeof value !== "bigint" && !Number.isSafeInteger(value)) mismatch(path, "a safe integer or a bigint");
      return String(checkRange(type, BigInt(value as Int64), path));
  }
}

/** Reports whether a valid value is certain to be Go's zero value. */
function isZero(type: WireType, value: unknown): boolean {
  if (value === undefined || value === null) return true;
  if (type === "time") return value === zeroTime;
  if (type === "json" || type === "text") return false;
  if (typeof type === "string") return value === false || value === "" || Object.is(value, 0) || value === 0n;
  switch (type[0]) {
    case "named":
      return isZero(type[1](), value);
    case "quoted":
      return isZero(type[1], value);
    case "array":
      return elementsOf(value, "").every((element) => isZero(type[1], element));
    case "struct":
      return type[2] === undefined && type[1].every(([name, field, absence]) => {
        const member = memberOf(membersOf(value, ""), name);
        return absence === "embedded" ? member === undefined : isZero(field, member);
      });
    default:
      return false;
  }
}

/** Is JSON.parse, with each number as a JsonNumber. The numbers are set aside, and their indexes are parsed. */
function parseExactly(text: string): unknown {
  const numbers: JsonNumber[] = [];
  const indexed = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[-+.\deE]*/g, (token) =>
    token.startsWith('"') ? token : String(numbers.push(new JsonNumber(token)) - 1));
  return JSON.parse(indexed, (_, value: unknown) => (typeof value === "number" ? numbers[value] : value));
}

/** Returns the value of what parseExactly gave. As in Go, what is missing is zero, and unknown fields are dropped. */
function decodeValue(type: WireType, json: unknown, path: string): unknown {
  if (typeof type === "string") return decodeLeaf(type, json ?? null, path);
  const missing = json === undefined || json === null;
  switch (type[0]) {
    case "named":
      return decodeValue(type[1](), json, path);
    case "oneWay":
      return decodeValue(type[2], json, path);
    case "pointer":
      return missing ? null : decodeValue(type[1], json, path);
    case "quoted":
      return decodeValue(type[1], missing ? null : parseExactly(checkText(json, path)), path);
    case "slice":
      return missing ? null : elementsOf(json, path).map((element, i) => decodeValue(type[1], element, `${path}[${i}]`));
    case "array": {
      const elements = elementsOf(json ?? [], path);
      return Array.from({ length: type[2] }, (_, i) => decodeValue(type[1], elements[i], `${path}[${i}]`));
    }
    case "map":
      return missing ? null : decodeValue(["struct", [], type[1]], json, path);
    case "struct": {
      const [, fields, rest] = type;
      const object = membersOf(json ?? {}, path);
      const known = fields.filter(([name, , absence]) => absence === undefined || Object.hasOwn(object, name));
      const others = rest === undefined ? [] : Object.keys(object).filter((key) => !fields.some(([name]) => name === key)).map((key) => [key, rest] as const);
      return Object.fromEntries([...known, ...others].map(([name, field]) => [name, decodeValue(field, memberOf(object, name), `${path}.${name}`)]));
    }
  }
}

function decodeLeaf(type: Extract<WireType, string>, json: unknown, path: string): unknown {
  const digits = () => (json === null ? "0" : json instanceof JsonNumber ? json.text : mismatch(path, "a number"));
  switch (type) {
    case "null":
      return null;
    case "bool":
      return json === null || typeof json === "boolean" ? json === true : mismatch(path, "a boolean");
    case "float":
      return Number(digits());
    case "string":
    case "text":
      return checkText(json ?? "", path);
    case "time":
      return checkText(json ?? zeroTime, path);
    case "number":
      return new JsonNumber(digits());
    case "bytes":
      return json === null ? null : Uint8Array.from(atob(checkText(json, path)), (char) => char.charCodeAt(0));
    case "json":
      if (json instanceof JsonNumber) return narrowNumber(json);
      return json === null || typeof json !== "object" ? json : decodeValue([Array.isArray(json) ? "slice" : "map", "json"], json, path);
    default:
      if (!/^-?\d+$/.test(digits())) mismatch(path, "an integer");
      checkRange(type, BigInt(digits()), path);
      return narrowNumber(new JsonNumber(digits()));
  }
}

/** Returns the simplest form that keeps all of a number's digits. */
function narrowNumber(exact: JsonNumber): Json {
  const n = Number(exact.text);
  if (/^-?\d+$/.test(exact.text)) return Number.isSafeInteger(n) ? n : BigInt(exact.text);
  const significant = (text: string) => /[1-9](\d*[1-9])?/.exec(text.replace(/\.|e.*/gi, ""))?.[0];
  const unsafe = Math.abs(n) >= 2 ** 53 && Math.abs(n) < 1e21;
  return !unsafe && significant(String(n)) === significant(exact.text) ? n : exact;
}
