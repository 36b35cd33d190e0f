// ---- The retry loop
//
// Doubt begins with the first attempt that may have run, and lasts. The stamp says when the
// call was first sent, and freezes when doubt begins, so that a server which has forgotten
// that time refuses the call as stale.
//
// A browser adds a rule. If a reused connection breaks, it sends the request again and tells
// no one, so a refusal may answer a second copy while the first has run:
//
//   fetch  copy  stamp  answer        then
//   1      1     10:00  (it is lost)  the method ran, and the server restarts
//   1      2     10:00  stale         a fresh stamp would run the method again, so the stamp
//                                     is only corrected by what the answer says of our clock
//   2      1     10:00  stale         the outcome is unknown

/** How a method is retried. Its directives give the defaults. */
export interface RetryPolicy {
  /** How many attempts may follow the first: 0 to 10. */
  maxRetries: number;
  /** No retry starts later than this after the call began: 500 to 60,000. */
  timeoutMs: number;
  /** The longest pause before the first retry. It doubles up to maxBackoffMs. */
  backoffMs: number;
  maxBackoffMs: number;
  /** How long to wait on a silent attempt. By default there is no limit. */
  attemptTimeoutMs?: number;
}

/** What the loop tells one attempt. Times are in microseconds. */
interface AttemptStamp {
  stamp: number;
  age: number;
  /** The first send, by our own clock. */
  sent: number;
  /** The method must not retry its own calls. */
  noRetry: boolean;
}

/** What came of one attempt. With "stale" it did not run, and the ledger cannot speak for earlier ones. */
interface AttemptVerdict {
  kind: "answered" | "not run" | "stale" | "replayed" | "doubt";
  /** The reason may pass. */
  retry?: boolean;
  /** The least pause that the server asked for. */
  afterMs?: number;
  /** It is a refusal, and fetch may have sent another copy that was not refused. */
  copied?: boolean;
  /** It has read some of an upload that cannot be read again. */
  spent?: boolean;
  cause?: unknown;
  problem?: ProblemDocument;
  /** Set if it is answered and has no problem. */
  results?: unknown[];
}

/** How the attempts of a call ended. */
interface CallEnding {
  attempts: number;
  inDoubt: boolean;
  /** The only doubt is that fetch may have sent a copy. */
  onlyCopies?: boolean;
  gaveUp?: "retries" | "timeout" | "budget" | "upload" | undefined;
  cause?: unknown;
  first?: unknown;
  last?: AttemptVerdict | undefined;
}

/** What the calls of one transport share: the server's clock, and the budget of retries. */
class RetryLink {
  /** The server's clock less ours, in microseconds. */
  skew = 0;
  readonly #size: number;
  readonly #refillMs: number;
  #tokens: number;
  #sinceRefill = stopwatch();

  constructor(size: number, refillMs: number) {
    this.#size = this.#tokens = size;
    this.#refillMs = refillMs;
  }

  /** Makes attempts until one is answered or the call must give up. With reruns, a retry may run the method again. */
  async attempts(
    policy: RetryPolicy, reruns: boolean, signal: AbortSignal | undefined,
    attempt: (stamp: AttemptStamp) => Promise<AttemptVerdict>,
  ): Promise<CallEnding> {
    const ending: CallEnding = { attempts: 0, inDoubt: false };
    const elapsed = stopwatch();
    let age = elapsed, sent = 0, stamp = 0, retries = 0;
    let doubt = false, noRetry = false, restamped = false;
    while (!signal?.aborted) {
      const fresh = !ending.inDoubt;
      if (fresh) [age, sent] = [stopwatch(), Date.now() * 1000];
      if (!doubt) stamp = sent + this.skew;
      ending.attempts++;
      const verdict = await attempt({ stamp, sent, noRetry, age: fresh ? 0 : Math.ceil(age() * 1000) });
      ending.last = verdict;
      if (verdict.kind === "answered" || verdict.kind === "replayed") this.#earn(retries + 0.1);
      if (verdict.kind === "answered") return ending;

      ending.cause = verdict.cause;
      ending.first ??= verdict.cause;
      doubt ||= verdict.kind === "doubt" || verdict.kind === "replayed";
      ending.inDoubt ||= doubt || verdict.copied === true;
      ending.onlyCopies = ending.inDoubt && !doubt;
      noRetry ||= verdict.problem?.released === true || (doubt && reruns);
      if (verdict.kind === "stale") {
        if (verdict.problem?.now) this.skew = Number(verdict.problem.now) - Date.now() * 1000;
        if (doubt || (ending.inDoubt && restamped)) return ending;
        if (verdict.retry && !verdict.spent && !restamped && elapsed() <= policy.timeoutMs) {
          restamped = true;
          continue;
        }
      }
      if (!verdict.retry) return ending;
      if (signal?.aborted) break;
      if (verdict.spent) return { ...ending, gaveUp: "upload" };

      const pause = Math.max(Math.random() * Math.min(policy.maxBackoffMs, policy.backoffMs * 2 ** retries), verdict.afterMs ?? 0);
      if (retries++ >= policy.maxRetries) return { ...ending, gaveUp: "retries" };
      if (pause > policy.timeoutMs - elapsed()) return { ...ending, gaveUp: "timeout" };
      if (!this.#spend()) return { ...ending, gaveUp: "budget" };
      await sleep(pause, signal);
      // A browser freezes a hidden page's timers, and the click must not go out an hour later.
      if (!signal?.aborted && elapsed() > policy.timeoutMs) return { ...ending, gaveUp: "timeout" };
    }
    return { ...ending, cause: signal.reason };
  }

  #earn(tokens: number): void {
    this.#tokens = Math.min(this.#size, this.#tokens + tokens);
  }

  #spend(): boolean {
    this.#earn(this.#sinceRefill() / this.#refillMs);
    this.#sinceRefill = stopwatch();
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}

/** Counts milliseconds. One clock may be set back, and the other stops while a device sleeps, so it asks both. */
function stopwatch(): () => number {
  const wall = Date.now(), steady = performance.now();
  return () => Math.max(Date.now() - wall, performance.now() - steady);
}

function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, Math.ceil(ms));
    signal?.addEventListener("abort", wake);
  });
}
