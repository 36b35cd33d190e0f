// Plays a script of faults_test.go, as its playInGo does.
import { CallError, CounterNamespace, CounterSettler, MethodError, ProbeClient, ProbeSettler, Transport } from "./client.js";
import type { CallOptions, Int64 } from "./client.js";

interface Script {
  Steps: string;
  Key: string | null;
  AttemptTimeoutMs: number;
  Budget: number;
  NoToken: boolean;
  Aborted: boolean;
}

export async function faults([baseUrl, script]: [string, Script]): Promise<string[]> {
  const transport = new Transport({
    baseUrl,
    retryBudget: { tokens: script.Budget || 200, refillMs: 3_600_000 },
    headers: () => (script.NoToken ? Promise.reject(new Error("no token")) : { Authorization: "Bearer token" }),
  });
  const retry = { backoffMs: 1, maxBackoffMs: 2, timeoutMs: 60_000, ...(script.AttemptTimeoutMs && { attemptTimeoutMs: script.AttemptTimeoutMs }) };
  const client = new ProbeClient({ transport, retry }), settler = new ProbeSettler({ transport, retry });
  const calls: { [method: string]: (n: number, options: CallOptions) => Promise<Int64> } = {
    Once: (n, options) => client.once({ n }, options),
    Again: (n, options) => client.again({ n }, options),
    Stored: (n, options) => client.stored({ n }, options),
    Both: (n, options) => client.both({ n }, options),
    Keyed: (n, options) => client.keyed({ order: { ID: "o".repeat(n), N: n } }, options),
    Bump: (_, options) => new CounterNamespace({ transport, retry }).getByName("Zoë / 1").bump(options),
  };
  const settles: { [method: string]: (ticket: string) => Promise<Int64> } = {
    Once: (ticket) => settler.once(ticket),
    Stored: (ticket) => settler.stored(ticket),
    Keyed: (ticket) => settler.keyed(ticket),
    Bump: (ticket) => new CounterSettler({ transport, retry }).bump(ticket),
  };
  const options = { key: script.Key ?? undefined, signal: script.Aborted ? AbortSignal.abort() : undefined };
  const endings: string[] = [];
  let method = "", ticket = "";
  for (const step of script.Steps.split(" ")) {
    const [name = "", n = "7"] = step.split("+");
    if (name in calls) method = name;
    try {
      const result = await (name === "settle" ? settles[method]!(ticket) : calls[method]!(Number(n), { ...options, redo: name === "redo" ? ticket : undefined }));
      endings.push(`ok ${result}`);
    } catch (error) {
      if (error instanceof CallError) ticket = error.ticket ?? ticket;
      endings.push(describeEnding(error));
    }
  }
  return endings;
}

/** Makes calls that meet the failure of another request, to a server that is down, and one whose hook hangs. */
export async function reported([baseUrl, down]: [string, string]): Promise<string[]> {
  const options = { baseUrl, retry: { maxRetries: 0 } }, refusal: unknown = await fetch(down).catch((error: unknown) => error);
  const reporting = (url: string, init: RequestInit) => fetch(url, init).then(() => Promise.reject(refusal));
  const sibling = new AbortController(), impatient = new AbortController();
  const aborting = (url: string, init: RequestInit) => fetch(url, init).finally(() => sibling.abort(refusal)).then(() => Promise.reject(refusal));
  const hanging = () => new Promise<never>(() => impatient.abort());
  return Promise.all([
    new ProbeClient({ ...options, fetch: reporting }).once({ n: 1 }),
    new ProbeClient({ ...options, fetch: aborting, sendsOnce: true }).once({ n: 1 }, { signal: sibling.signal }),
    new ProbeClient({ ...options, headers: hanging }).once({ n: 1 }, { signal: impatient.signal }),
  ].map((call) => call.then(String, (error) => describeEnding(error).split(" ")[0]!)));
}

function describeEnding(error: unknown): string {
  let ending: string;
  if (error instanceof MethodError) {
    ending = `error ${error.message}`;
  } else if (error instanceof CallError && error.message.includes(`: ${error.outcome}`)) {
    ending = error.outcome === "not run" ? "not-run" : "unknown";
    // Go gives the method's own error, with no details, if that is what leaves the doubt.
    if (error.code !== "method_error") ending += ` attempts=${error.attempts} code=${error.code ?? ""} gaveUp=${error.gaveUp ?? ""}`;
    if (error.ticket) ending += " ticket";
  } else {
    throw error;
  }
  if (ProbeClient.declared(error, "ErrDeclined")) ending += " declined";
  const limit = ProbeClient.declared(error, "LimitError");
  return limit ? `${ending} limit=${limit.fields.Limit} cause=${limit.causes["Err"]}` : ending;
}
