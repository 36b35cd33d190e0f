// ---- One attempt over fetch

/** Says where a service is, and how to reach it. */
export interface TransportOptions {
  /** The URL under which the dispatchers are mounted. In a page it may be relative. */
  baseUrl: string;
  /** Gives headers, such as a token, for each attempt. If it throws, the attempt is not sent and the call ends. */
  headers?: () => { [name: string]: string } | Headers | Promise<{ [name: string]: string } | Headers>;
  /** Takes the place of the global fetch. It must not retry or follow a redirect, and must pass the signal on. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /**
   * Whether fetch never sends a POST a second time by itself. Without that, a refusal does not
   * prove that the method has not run. The default is true only for Node's own fetch: one that takes
   * its place might fail with the refused connection of another request that it makes.
   */
  sendsOnce?: boolean;
  /** The token bucket for retries: 200 tokens, and one more every 10 seconds, unless it is given or false. */
  retryBudget?: { tokens: number; refillMs: number } | false;
  /** The default is 4 MiB. */
  maxRequestBytes?: number;
  /** The default is 4 MiB. It also bounds each item of a stream. */
  maxReplyBytes?: number;
  /** Bounds a result stream of bytes. The default is 1 GiB, and Infinity lifts it. */
  maxStreamBytes?: number;
}

const host = globalThis as { process?: { versions?: { undici?: string } }; navigator?: { userAgent?: string }; location?: { href: string } };
const inNode = host.process?.versions?.undici !== undefined && (host.navigator?.userAgent?.startsWith("Node.js") ?? true);

/** A transport's options, with the defaults filled in, and the state that its calls share. */
type TransportState = Required<Omit<TransportOptions, "retryBudget">> & { link: RetryLink };

const transportStates = new WeakMap<Transport, TransportState>();

/** What all calls to one server share. Give one to several clients, and they have one retry budget. */
export class Transport {
  readonly baseUrl: string;

  /** It throws if an option is out of range. */
  constructor(options: TransportOptions) {
    const base = new URL(options.baseUrl, host.location?.href);
    if (!/^https?:$/.test(base.protocol) || base.username || base.password || base.search || base.hash) {
      throw new TypeError("baseUrl must be of the form https://host/base, with no credentials and no query");
    }
    this.baseUrl = base.origin + base.pathname.replace(/\/+$/, "");
    const { retryBudget = { tokens: 200, refillMs: 10_000 } } = options;
    const positive = (name: string, n: number) => checkOption(name, n, 1, Infinity);
    transportStates.set(this, {
      baseUrl: this.baseUrl,
      headers: options.headers ?? (() => ({})),
      fetch: options.fetch ?? ((url, init) => fetch(url, init)),
      sendsOnce: options.sendsOnce ?? (inNode && options.fetch === undefined),
      maxRequestBytes: positive("maxRequestBytes", options.maxRequestBytes ?? 4 << 20),
      maxReplyBytes: positive("maxReplyBytes", options.maxReplyBytes ?? 4 << 20),
      maxStreamBytes: positive("maxStreamBytes", options.maxStreamBytes ?? 1 << 30),
      link: retryBudget ? new RetryLink(positive("tokens", retryBudget.tokens), positive("refillMs", retryBudget.refillMs)) : new RetryLink(Infinity, 1),
    });
  }
}

function checkOption(name: string, n: number, least: number, most: number): number {
  if (typeof n === "number" && n >= least && n <= most) return n;
  throw new RangeError(`${name} is ${n}; it must be ${most === Infinity ? `at least ${least}` : `from ${least} to ${most}`}`);
}

/** The life of one attempt, which the caller's signal or the attemptTimeout may cut short. */
class AttemptLife {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #caller: AbortSignal | undefined;
  readonly #timeoutMs: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** A result stream has taken over, and will end it. */
  streaming = false;

  constructor(caller: AbortSignal | undefined, timeoutMs: number | undefined) {
    this.#caller = caller;
    this.#timeoutMs = timeoutMs;
    caller?.addEventListener("abort", this.end);
  }

  /** Starts the attemptTimeout afresh, or stops it. */
  timing(on: boolean): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    if (!on || this.#timeoutMs === undefined || this.streaming || this.signal.aborted) return;
    this.#timer = setTimeout(() => this.#controller.abort(new Error(`no reply within the attemptTimeout of ${this.#timeoutMs}ms`)), this.#timeoutMs);
  }

  readonly end = (): void => {
    this.timing(false);
    this.#caller?.removeEventListener("abort", this.end);
    this.#controller.abort(this.#caller?.reason);
  };
}

/** What all attempts of a call have in common. */
interface Exchange {
  transport: TransportState;
  service: ServiceSpec;
  /** The method's name as the URL has it. */
  method: string;
  results: readonly WireField[];
  /** An empty one is not sent. */
  headers: { [name: string]: string };
  json: string;
  streams?: CallStreams | undefined;
  attemptTimeoutMs: number | undefined;
  signal: AbortSignal | undefined;
}

/** What a call with a stream does in place of sending and reading plain JSON. */
interface CallStreams {
  /** Throws if the upload cannot be sent. */
  check(): void;
  request(x: Exchange, headers: Headers, life: AttemptLife): RequestInit;
  results(x: Exchange, response: Response, life: AttemptLife): Promise<unknown[]>;
  /** Some of the upload has been read, and it cannot be read again. */
  spent(): boolean;
}

/** A dispatcher's reply that makes no sense, which another attempt would not mend. */
class UnreadableReply extends Error {
  constructor(cause: unknown) {
    super(`unreadable reply: ${textOf(cause)}`);
  }
}

async function sendAttempt(x: Exchange, attempt: AttemptStamp): Promise<AttemptVerdict> {
  const { baseUrl, headers: userHeaders, fetch: send, sendsOnce, maxReplyBytes } = x.transport;
  let headers: Headers;
  try {
    headers = new Headers(await unlessAborted(userHeaders(), x.signal));
    x.signal?.throwIfAborted();
  } catch (cause) {
    return { kind: "not run", cause };
  }
  const own = {
    "Content-Type": "application/json", "Do-Stamp": String(attempt.stamp), "Do-Age": String(attempt.age || ""),
    "Do-No-Retry": attempt.noRetry ? "1" : "", ...x.headers,
  };
  for (const [name, value] of Object.entries(own)) {
    if (value === "") headers.delete(name);
    else headers.set(name, value);
  }
  const life = new AttemptLife(x.signal, x.attemptTimeoutMs);
  try {
    life.timing(true);
    const url = `${baseUrl}/${percentEncode(x.service.name)}/${encodeURI(x.method)}`;
    const response = await send(url, { method: "POST", headers, body: x.json, redirect: "manual", signal: life.signal, ...x.streams?.request(x, headers, life) });
    if (!response.headers.has("Do-Version")) {
      // Whatever wrote it may have passed the request on first.
      const cause = new Error(`HTTP status ${response.status} from something that is not a dogen server`);
      return { kind: "doubt", retry: [502, 503, 504].includes(response.status), afterMs: retryAfterMs(response.headers), cause };
    }
    if (response.status === 200) {
      return { kind: "answered", results: await (x.streams ? x.streams.results(x, response, life) : readResults(x, response)) };
    }
    const problem = decodeReply(await readBody(response, maxReplyBytes), (json) => decodeProblem(json, x.service));
    const verdict = judgeProblem(problem, retryAfterMs(response.headers));
    // These refusals come from a record of the key, which stops every copy.
    const final = ["fenced", "not_run", "key_reused"].includes(problem.code);
    return { ...verdict, copied: !sendsOnce && !final && (verdict.kind !== "answered" || problem.released) };
  } catch (cause) {
    if (cause instanceof UnreadableReply) return { kind: "doubt", cause };
    // fetch also rejects with the signal's reason and with the upload's error, which may be another request's.
    const own = !life.signal.aborted && !x.streams?.spent();
    return { kind: sendsOnce && own && neverConnected(cause) ? "not run" : "doubt", retry: true, cause: life.signal.aborted ? life.signal.reason : cause };
  } finally {
    life.timing(false);
    if (!life.streaming) life.end();
  }
}

/** Waits for a hook, but no longer than the signal allows. */
function unlessAborted<Value>(result: Value | Promise<Value>, signal: AbortSignal | undefined): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    void Promise.resolve(result).then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

/** Reports whether Node's fetch failed before it had a connection. No other fetch says. */
function neverConnected(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  return (cause instanceof AggregateError ? (cause.errors as unknown[]) : [cause]).every((one) => {
    const { syscall, code } = (one ?? {}) as { syscall?: unknown; code?: unknown };
    return syscall === "connect" || syscall === "getaddrinfo" || code === "UND_ERR_CONNECT_TIMEOUT";
  });
}

function judgeProblem(problem: ProblemDocument, headerMs: number): AttemptVerdict {
  const plain = ["method_error", "outcome_unknown", "in_progress", "panic", "not_run"].includes(problem.code);
  const cause = new Error(plain ? problem.detail : `${problem.code.replaceAll("_", " ")}: ${problem.detail}`);
  const afterMs = problem.retryAfter > 0 ? Number(problem.retryAfter) / 1000 : headerMs;
  const verdict = (kind: AttemptVerdict["kind"], retry = false) => ({ kind, retry, afterMs, cause, problem });
  switch (problem.code) {
    case "bad_request": case "unauthenticated": case "forbidden": case "key_reused": case "overloaded": case "fenced": case "not_run":
      return verdict("not run");
    case "unavailable": case "unimplemented":
      return verdict("not run", true);
    case "stale":
      return verdict("stale", true);
    case "replayed":
      return verdict("replayed");
    case "in_progress":
      return verdict("doubt", true);
    case "outcome_unknown":
      return verdict(problem.reason === "forgotten" ? "stale" : "doubt", problem.retry);
    case "panic":
      return verdict(problem.ran ? "doubt" : "not run");
    case "method_error":
      return verdict(problem.ran ? "answered" : "not run");
    default:
      return verdict("doubt");
  }
}

/** A date is measured from the reply's own Date, so that a wrong clock here does not shorten it. */
function retryAfterMs(headers: Headers): number {
  const value = headers.get("Retry-After") ?? "";
  if (/^\d+$/.test(value)) return Number(value) * 1000;
  return Math.max(0, Date.parse(value) - (Date.parse(headers.get("Date") ?? "") || Date.now())) || 0;
}

async function readResults(x: Exchange, response: Response): Promise<unknown[]> {
  return decodeResults(x, await readBody(response, x.transport.maxReplyBytes));
}

function decodeResults(x: Exchange, body: readonly Uint8Array[]): unknown[] {
  return decodeReply(body, (json) => x.results.map(([name, type]) => decodeValue(type, membersOf(json, "the reply")[name], name)));
}

async function readBody(response: Response, limit: number): Promise<Uint8Array[]> {
  const chunks: Uint8Array[] = [];
  const reader = response.body?.getReader();
  for (let size = 0; ; ) {
    const chunk = (await reader?.read())?.value;
    if (chunk === undefined) return chunks;
    if ((size += chunk.length) > limit) throw new UnreadableReply(`it is over the limit of ${limit} bytes (maxReplyBytes)`);
    chunks.push(chunk);
  }
}

function decodeReply<Decoded>(chunks: readonly Uint8Array[], decode: (json: unknown) => Decoded): Decoded {
  try {
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });
    return decode(parseExactly(chunks.map((chunk) => decoder.decode(chunk, { stream: true })).join("") + decoder.decode()));
  } catch (cause) {
    throw new UnreadableReply(cause);
  }
}
