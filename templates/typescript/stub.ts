// ---- Calls and settles

/** A client's options. With "transport" it shares one with other clients. */
export type ClientOptions = (TransportOptions | { transport: Transport }) & {
  /** Overrides the directives of all its methods. */
  retry?: Partial<RetryPolicy>;
};

/** The options of a call to a method that takes its key from its arguments. */
export interface KeyedCallOptions {
  /** Stops waiting. The method may run all the same. */
  signal?: AbortSignal | undefined;
  /**
   * Is given the call's ticket before each attempt, so that a page can keep it even if it is reloaded
   * during the call. If it throws, the attempt is not sent. A retryable method has no ticket.
   */
  onTicket?: ((ticket: string) => void | Promise<void>) | undefined;
  /** Makes the call that was settled as "not run" after all. Give the ticket of the settler's error. */
  redo?: string | undefined;
}

/** The options of a call. */
export interface CallOptions extends KeyedCallOptions {
  /** The idempotency key, of 1 to 255 bytes. Calls with one key are one call. The default is a random one. */
  key?: string | undefined;
}

/** The options of a settle. */
export interface SettleOptions {
  /** Stops waiting for a call that is still running. */
  signal?: AbortSignal | undefined;
}

interface ServiceSpec {
  name: string;
  errors: readonly (readonly [name: string, fields?: WireType])[];
  methods: readonly MethodSpec[];
}

interface MethodSpec {
  name: string;
  policy: RetryPolicy;
  retryable?: true;
  /** A retry may enter the method again, since it has no record or is a transaction. */
  reruns?: true;
  /** Where //do:key finds the key in the arguments. It is empty if only the server can. */
  key?: readonly string[];
  params: readonly WireField[];
  results: readonly WireField[];
}

/** The inside of a client or a settler. */
class ServiceStub {
  readonly #transport: TransportState;
  readonly #service: ServiceSpec;
  readonly #overrides: Partial<RetryPolicy>;
  readonly #object: string | undefined;

  constructor(options: ClientOptions, service: ServiceSpec, object?: string) {
    this.#transport = transportStates.get(transportOf(options)) ?? mismatch("transport", "a Transport from this file");
    this.#service = service;
    this.#object = object;
    this.#overrides = Object.fromEntries(Object.entries(options.retry ?? {}).filter(([, value]) => value !== undefined));
    const { maxRetries = 0, timeoutMs = 500, backoffMs = 1, maxBackoffMs = Infinity, attemptTimeoutMs = 1 } = this.#overrides;
    checkOption("maxRetries", maxRetries, 0, 10);
    checkOption("timeoutMs", timeoutMs, 500, 60_000);
    checkOption("maxBackoffMs", maxBackoffMs, checkOption("backoffMs", backoffMs, 1, Infinity), Infinity);
    checkOption("attemptTimeoutMs", attemptTimeoutMs, 1, 2 ** 31 - 1);
  }

  async call<Result>(name: string, args: object, options: CallOptions = {}, streams?: CallStreams): Promise<Result> {
    const method = this.#method(name), policy = { ...method.policy, ...this.#overrides };
    const { signal, onTicket, redo } = options;
    let json: string, ticket: TicketFields;
    try {
      json = encodeObject(method.params, undefined, args, "args", isZero);
      const size = new TextEncoder().encode(json).length, limit = this.#transport.maxRequestBytes;
      if (size > limit) throw new RangeError(`the arguments take ${size} bytes; the limit is ${limit} (maxRequestBytes)`);
      streams?.check();
      ticket = this.#newTicket(method, args, options);
    } catch (cause) {
      throw new CallError(this.#title(name), { attempts: 0, inDoubt: redo !== undefined, cause }, [], redo);
    }
    const x: Exchange = {
      transport: this.#transport, service: this.#service, method: streams ? `${name}:stream` : name, results: method.results,
      json, streams, signal, attemptTimeoutMs: policy.attemptTimeoutMs,
      headers: {
        "Idempotency-Key": formatKey(ticket.key), "Do-Chosen": ticket.chosen ? "1" : "", "Do-Once": method.retryable ? "" : "1",
        "Do-Redo": String(ticket.redo || ""), "Do-Object": percentEncode(ticket.object),
      },
    };
    const send = async (attempt: AttemptStamp): Promise<AttemptVerdict> => {
      if (redo === undefined) ticket = { ...ticket, stamp: attempt.stamp, sent: attempt.sent };
      try {
        if (!method.retryable) await unlessAborted(onTicket?.(formatTicket(ticket)), signal);
      } catch (cause) {
        return { kind: "not run", cause };
      }
      return { ...(await sendAttempt(x, attempt)), spent: streams?.spent() ?? false };
    };
    const ending = await this.#transport.link.attempts(policy, method.reruns === true, signal, redo === undefined ? send : this.#asOf(ticket, send));
    // A redo's ticket may never have been settled, or an earlier redo with it may have run.
    ending.inDoubt ||= redo !== undefined && ending.last?.kind !== "answered";
    ending.inDoubt ||= ending.last?.copied === true; // an answer that freed the key does not speak for a copy
    const unknown = ending.inDoubt || ending.last?.problem?.doubt;
    return conclude(this.#title(name), ending, unknown && !method.retryable ? formatTicket(ticket) : undefined) as Result;
  }

  /** Only the answer "not run" ends without doubt: that a settle failed says nothing about its call. */
  async settle<Result>(name: string, text: string, { signal }: SettleOptions = {}): Promise<Result> {
    const method = this.#method(name), title = this.#title(`${name}:settle`);
    // A reason to send the call only once is none here.
    const policy = { ...method.policy, maxRetries: Math.max(method.policy.maxRetries, 4), ...this.#overrides };
    let ticket: TicketFields;
    try {
      ticket = parseTicket(text, this.#service.name, name, "");
    } catch (cause) {
      throw new CallError(title, { attempts: 0, inDoubt: true, cause }, [], text);
    }
    const x: Exchange = {
      transport: this.#transport, service: this.#service, method: `${name}:settle`, results: method.results,
      json: JSON.stringify({ ticket: formatTicket(ticket) }), signal, attemptTimeoutMs: policy.attemptTimeoutMs,
      // The answer "still running" must arrive within the attemptTimeout.
      headers: { "Idempotency-Key": "", "Do-Object": percentEncode(ticket.object), "Do-Deadline": String(Math.ceil((policy.attemptTimeoutMs ?? 0) * 500) || "") },
    };
    const send = this.#asOf(ticket, (attempt) => sendAttempt(x, attempt));
    for (let attempts = 0; ; await sleep(50, signal)) {
      const { last, cause, gaveUp, attempts: more } = await this.#transport.link.attempts(policy, false, signal, async (attempt) => {
        const verdict = await send(attempt), code = verdict.problem?.code;
        // Without doubt, the loop still corrects its clock.
        const kind = code === "not_run" || code === "in_progress" ? "answered" : verdict.kind === "doubt" ? "not run" : verdict.kind;
        return { ...verdict, kind, copied: false };
      });
      attempts += more;
      if (last?.problem?.code === "in_progress") continue;
      if (last?.problem?.code === "not_run") {
        const next = formatTicket({ ...ticket, redo: Math.max(ticket.redo, last.problem.redo) });
        throw new CallError(title, { attempts, inDoubt: false, cause: last.cause, last }, [], next);
      }
      return conclude(title, { attempts, inDoubt: last?.kind !== "answered", cause, gaveUp, last }, formatTicket(ticket)) as Result;
    }
  }

  #method(name: string): MethodSpec {
    return this.#service.methods.find((method) => method.name === name) ?? mismatch(name, "a method of the service");
  }

  #title(method: string): string {
    return `${this.#service.name}.${method}`;
  }

  /** Picks a call's key, and returns its ticket, which has no times yet unless the call is a redo. */
  #newTicket(method: MethodSpec, args: object, options: CallOptions): TicketFields {
    const object = this.#object === undefined ? "" : checkName(this.#object, "the object's name");
    let key = options.key;
    if (method.key?.length) {
      const value = method.key.reduce<unknown>((part, name) => part && memberOf(membersOf(part, ""), name), args);
      key = checkName(String(value || ""), `the key args.${method.key.join(".")}`);
    }
    if (options.redo !== undefined) {
      const ticket = parseTicket(options.redo, this.#service.name, method.name, object);
      if (method.key?.length && ticket.chosen && ticket.key !== key) throw new Error("the ticket is for another key than the one in these arguments");
      if (ticket.redo >= 100) throw new RangeError("the call has been redone 100 times, which is the limit");
      return { ...ticket, redo: ticket.redo + 1 };
    }
    return {
      service: this.#service.name, method: method.name, object, chosen: key !== undefined,
      key: key === undefined ? randomKey() : checkName(key, "the key"), stamp: 0, sent: 0, redo: 0, rest: ["", ""],
    };
  }

  /**
   * Makes attempts say that they were first sent when the ticket's call was. If the ticket has no
   * stamp and is found too old, one more is made, since the answer shows how far off this clock is.
   */
  #asOf(ticket: TicketFields, send: (attempt: AttemptStamp) => Promise<AttemptVerdict>): typeof send {
    let mayCorrect = ticket.stamp === 0;
    return async (attempt) => {
      const verdict = await send({ ...attempt, stamp: ticket.stamp || ticket.sent + this.#transport.link.skew, age: Math.max(Date.now() * 1000 - ticket.sent, 0) });
      if (verdict.kind === "stale") [verdict.retry, mayCorrect] = [mayCorrect, false];
      return verdict;
    };
  }
}

function transportOf(options: ClientOptions): Transport {
  return "transport" in options ? options.transport : new Transport(options);
}

/** Returns a call's result, or its results as an array, or else throws its error. */
function conclude(title: string, ending: CallEnding, ticket: string | undefined): unknown {
  const { kind, results, problem, cause } = ending.last ?? {};
  if (results !== undefined) return results.length > 1 ? results : results[0];
  if (kind !== "answered" || problem === undefined) throw new CallError(title, ending, ending.inDoubt ? [] : problem?.declared, ticket);
  // With its key free again, an attempt that is in doubt may yet run the method.
  if (ending.inDoubt && problem.released) throw new CallError(title, { ...ending, cause }, [], ticket);
  if (problem.doubt) throw new CallError(title, { ...ending, inDoubt: true, cause }, problem.declared, ticket);
  throw new MethodError(problem.detail, problem.declared);
}

function checkName(name: string, what: string): string {
  const size = new TextEncoder().encode(checkText(name, what)).length;
  return size >= 1 && size <= 255 ? name : mismatch(what, `of 1 to 255 bytes, not ${size}`);
}

function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Writes a key as an RFC 9651 string, or as a display string if it holds more than printable ASCII. */
function formatKey(key: string): string {
  if (/^[ -~]*$/.test(key)) return JSON.stringify(key);
  return `%"${key.replace(/[^ !#$&-~]/gu, (char) => encodeURIComponent(char).toLowerCase())}"`;
}
