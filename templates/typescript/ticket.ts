// ---- Tickets, in the format of Go's do.Ticket

/** Says which call is to be settled. Times are in microseconds since 1970. */
interface TicketFields {
  service: string;
  method: string;
  object: string;
  key: string;
  chosen: boolean;
  /** What the attempts carried, or 0 if that is not known. */
  stamp: number;
  /** The first send, by the caller's own clock. */
  sent: number;
  redo: number;
  /** The fingerprint and the caller, which only Go writes, as the text has them. */
  rest: readonly string[];
}

function formatTicket(t: TicketFields): string {
  const names = [t.service, t.method, t.object, t.key].map(percentEncode);
  const text = ["do1", ...names, t.chosen ? "chosen" : "random", t.stamp || "", t.sent, t.redo, ...t.rest].join(":");
  return `${text}:${crc32(text)}`;
}

/** Reads the ticket of a call to a method. An empty object agrees with any. */
function parseTicket(text: string, service: string, method: string, object: string): TicketFields {
  const fields = checkText(text, "the ticket").trim().split(":");
  if (fields.pop() !== crc32(fields.join(":")) || fields[0] !== "do1" || fields.length !== 11) {
    throw new Error("the ticket is damaged, or of a newer format");
  }
  const [, itsService, itsMethod, itsObject = "", key = "", kind, stamp, sent, redo] = fields.map(decodeURIComponent);
  if (itsMethod !== "" && (itsService !== service || itsMethod !== method)) {
    throw new Error(`the ticket is for ${JSON.stringify(`${itsService}.${itsMethod}`)}`);
  }
  if (itsObject !== "" && object !== "" && itsObject !== object) throw new Error("the ticket is for another object");
  return {
    service, method, object: object || itsObject, key, chosen: kind === "chosen",
    stamp: Number(stamp), sent: Number(sent), redo: Number(redo), rest: fields.slice(9),
  };
}

/** Leaves only letters, digits and -_.~ as they are. */
function percentEncode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`);
}

function crc32(text: string): string {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return (~crc >>> 0).toString(16).padStart(8, "0");
}
