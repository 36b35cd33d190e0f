// ---- Errors

/** An error that the Go service declares. Find one with the static method "declared" of its client. */
export interface DeclaredError<Fields = unknown> {
  readonly name: string;
  /** The fields of an error type. A sentinel has none. */
  readonly fields: Fields;
  /** The text of each field of type error. */
  readonly causes: { readonly [field: string]: string };
}

/** The error that the method returned. The method has run. */
export class MethodError extends Error {
  override readonly name = "MethodError";
  readonly declared: readonly DeclaredError[];

  constructor(message: string, declared: readonly DeclaredError[]) {
    super(message);
    this.declared = declared;
  }
}

/** The failure of a call, as opposed to the method's own error. */
export class CallError extends Error {
  override readonly name = "CallError";
  /** With "not run" this call certainly did not run the method. With "outcome unknown" it may have. */
  readonly outcome: "not run" | "outcome unknown";
  /** How many attempts were made. It is 0 if the call failed before the first. */
  readonly attempts: number;
  /** The code of the server's answer to the last attempt, such as "forbidden". */
  readonly code: string | undefined;
  /** Why a settle cannot know the outcome, such as "abandoned". */
  readonly reason: string | undefined;
  /** Why a failure that might pass was not retried. */
  readonly gaveUp: "retries" | "timeout" | "budget" | "upload" | undefined;
  /** The declared errors in the server's answer. A call in doubt has none from a refusal, since another attempt may have run. */
  readonly declared: readonly DeclaredError[];
  readonly #ticket: string | undefined;

  constructor(call: string, ending: CallEnding, declared: readonly DeclaredError[] = [], ticket?: string) {
    const outcome = ending.inDoubt ? "outcome unknown" : "not run";
    const last = textOf(ending.cause);
    const first = textOf(ending.first ?? ending.cause);
    super(
      `${call}: ${outcome}${ending.attempts > 1 ? ` after ${ending.attempts} attempts` : ""}: ${last}` +
        (ending.gaveUp === "timeout" ? "; no time for a retry" : "") +
        (ending.gaveUp === "budget" ? "; the transport's retry budget is spent" : "") +
        (ending.gaveUp === "upload" ? "; the upload cannot be sent again" : "") +
        (ending.onlyCopies ? "; fetch may have sent the request twice" : "") +
        (first === last ? "" : ` (first attempt: ${first})`),
      { cause: ending.cause },
    );
    this.outcome = outcome;
    this.attempts = ending.attempts;
    this.code = ending.last?.problem?.code;
    this.reason = ending.last?.problem?.reason;
    this.gaveUp = ending.gaveUp;
    this.declared = declared;
    this.#ticket = ticket;
  }

  /** What a settler needs to find out the outcome. It holds the key, so printing the error does not show it. */
  get ticket(): string | undefined {
    return this.#ticket;
  }
}

function textOf(cause: unknown): string {
  if (!(cause instanceof Error)) return String(cause);
  return cause.cause instanceof Error && cause.cause.message ? `${cause.message}: ${cause.cause.message}` : cause.message;
}

function findDeclared<Fields>(error: unknown, name: string): DeclaredError<Fields> | undefined {
  if (!(error instanceof MethodError || error instanceof CallError)) return undefined;
  return error.declared.find((declared) => declared.name === name) as DeclaredError<Fields> | undefined;
}

/** The body of a reply that is not a result. Times are in microseconds. */
interface ProblemDocument {
  code: string;
  detail: string;
  ran: boolean;
  released: boolean;
  doubt: boolean;
  retry: boolean;
  retryAfter: Int64;
  now: Int64;
  redo: number;
  reason?: string;
  /** The declared errors that this stub knows. */
  declared: DeclaredError[];
}

const problemType: WireType = ["struct", [
  ["code", "string"], ["detail", "string"], ["ran", "bool"], ["released", "bool"], ["doubt", "bool"], ["retry", "bool"],
  ["retryAfter", "int64"], ["now", "int64"], ["redo", "int32"], ["reason", "string", "omitted"],
]];

function decodeProblem(json: unknown, service: ServiceSpec): ProblemDocument {
  const problem = decodeValue(problemType, json, "the problem") as ProblemDocument;
  if (problem.code === "") mismatch("the problem", "a document with a code");
  problem.declared = elementsOf(membersOf(json, "")["errors"] ?? [], "its errors").flatMap((entry) => {
    const { name: sentName, fields, causes } = membersOf(entry, "an error");
    const [name, type] = service.errors.find(([name]) => name === sentName) ?? [];
    if (name === undefined) return [];
    try {
      return [{ name, fields: type && decodeValue(type, fields, name), causes: (causes ?? {}) as DeclaredError["causes"] }];
    } catch {
      return []; // another version's fields do not fit; the text still arrives
    }
  });
  return problem;
}
