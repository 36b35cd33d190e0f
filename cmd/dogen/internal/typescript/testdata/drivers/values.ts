// Checks values as a user of the client writes and reads them, and returns what is wrong.
import { CallError, JsonNumber, ProbeClient, ProbeSettler } from "./client.js";
import type { Values } from "./client.js";

function show(value: unknown): string {
  return JSON.stringify(value, (_, v: unknown) => (typeof v === "bigint" ? `${v}n` : Object.is(v, -0) ? "-0" : v instanceof Uint8Array ? `bytes ${v.join()}` : v));
}

class Money {
  readonly #cents = 5;

  toJSON(): number {
    return this.#cents;
  }
}

export async function values(baseUrl: string): Promise<string[]> {
  const client = new ProbeClient({ baseUrl }), faults: string[] = [];
  const base: Values = {
    Text: 'é😀"\\ 12', Bytes: new Uint8Array([0, 255]), Time: "2026-03-04T05:06:07.000000008Z", Duration: 1e9, Big: 2n ** 100n,
    Int: 2n ** 63n - 1n, Float: 0.1, ByNumber: { "-1": "x" }, Nil: null, Empty: [], Any: { ["__proto__"]: 1.5 }, Next: null,
  };
  const kept: Partial<Values>[] = [
    {},
    { Int: Number.MAX_SAFE_INTEGER, Big: -1, Bytes: null },
    { Int: 2n ** 53n + 1n, Float: 1e300, Bytes: new Uint8Array() },
    { Int: -(2n ** 63n), Float: -0, Time: "2026-03-04T05:06:07+05:30" },
    { Any: [2n ** 53n + 1n, new JsonNumber("0.12345678901234567890123"), 1e-7, 1e21, "1", null] },
    { Any: Object.assign(Object.create(null) as object, { a: 1 }) },
    { Text: "\\".repeat(500_000), Bytes: new Uint8Array(300_000) },
  ];
  for (const change of kept) {
    const sent = { ...base, ...change };
    const [got] = await client.echo({ values: sent, padding: 0 });
    if (show(got) !== show(sent)) faults.push(`sent ${show(sent).slice(0, 500)}, got ${show(got).slice(0, 500)}`);
  }

  const expectFailure = async (call: Promise<unknown>, outcome: CallError["outcome"], attempts: number, text: string) => {
    const error = await call.catch((error: unknown) => error);
    const ok = error instanceof CallError && error.outcome === outcome && error.attempts === attempts && error.message.includes(text);
    if (!ok) faults.push(`want ${outcome} with ${text}, got ${String(error)}`);
  };
  const cycle: Values = { ...base };
  const refused: [{ [member: string]: unknown }, string][] = [
    [{ Int: 2 ** 53 }, "args.values.Int must be a safe integer or a bigint"],
    [{ Int: 1.5 }, "args.values.Int must be a safe integer"],
    [{ Int: "1" }, "args.values.Int must be a safe integer"],
    [{ Int: 2n ** 63n }, "within the range of int64"],
    [{ Any: [2 ** 60] }, "args.values.Any[0] must be a safe integer"],
    [{ Any: new Date() }, "a plain object"],
    [{ ByNumber: new Map([[1, "x"]]) }, "a plain object"],
    [{ Any: [new Money()] }, "args.values.Any[0] must be a plain object"],
    [{ ByNumber: new Money() }, "args.values.ByNumber must be a plain object"],
    [{ Float: NaN }, "a finite number"],
    [{ Text: "\ud800" }, "surrogate"],
    [{ Txet: "x" }, 'unknown member "Txet"'],
    [{ Text: "x".repeat(4 << 20) }, "maxRequestBytes"],
    [{ Next: (cycle.Next = cycle) }, "not run"],
  ];
  for (const [change, text] of refused) await expectFailure(client.echo({ values: { ...base, ...change }, padding: 0 }), "not run", 0, text);
  await expectFailure(new ProbeClient({ baseUrl, maxReplyBytes: 1000 }).echo({ values: base, padding: 1000 }), "outcome unknown", 1, "maxReplyBytes");

  // A ticket that is kept before the call is sent settles it.
  let ticket = "";
  const result = await client.stored({ n: 1 }, { onTicket: (text) => void (ticket = text) });
  const settler = new ProbeSettler({ baseUrl });
  if ((await settler.stored(`\ufeff${ticket}\r\n`)) !== result) faults.push("the settle gave another result");
  await expectFailure(settler.once(ticket), "outcome unknown", 0, 'the ticket is for "probe.Probe.Stored"');
  await expectFailure(settler.stored(ticket.replace("random", "chosen")), "outcome unknown", 0, "damaged");
  await expectFailure(client.once({ n: 1 }, { onTicket: () => Promise.reject(new Error("no storage")) }), "not run", 1, "no storage");
  return faults;
}

/** Never runs. It shows that the types refuse what they should. */
export async function misuses(client: ProbeClient, values: Values): Promise<void> {
  // @ts-expect-error: a result of 64 bits may be a bigint
  (await client.once({ n: 1 })).toFixed();
  // @ts-expect-error: a slice may be nil
  values.Nil.length;
  // @ts-expect-error: a parameter is missing
  await client.once({});
  // @ts-expect-error: its key is in its arguments
  await client.keyed({ order: null }, { key: "k" });
  // @ts-expect-error: no such error is declared
  ProbeClient.declared(null, "ErrOther");
}
