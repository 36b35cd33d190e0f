// ---- Streams

/**
 * The bytes of an upload. A Blob, such as a File, can be sent again. A ReadableStream is sent
 * again only if none of it has been read, and a browser sends one only in Chromium, over HTTP/2.
 */
export type UploadBody = Blob | ReadableStream<Uint8Array>;

const streamType = "application/vnd.dogen.stream";

/** A method's streams. The result stream stands at index among the results, and has bytes unless it has an item. */
interface StreamSpec {
  upload?: UploadBody;
  result?: { index: number; item?: WireType };
}

function withStreams(spec: StreamSpec): CallStreams {
  const { upload, result } = spec;
  let spent = false;
  return {
    spent: () => spent,

    check() {
      if (!("upload" in spec) || upload instanceof Blob || (upload instanceof ReadableStream && !upload.locked)) return;
      mismatch("the upload", "a Blob, or a ReadableStream that has no reader");
    },

    request(x, headers, life) {
      if (result) headers.set("Accept", streamType);
      if (upload === undefined) return {};
      headers.set("Content-Type", streamType);
      // Unless it is told this, Node keeps the whole body for a redirect.
      const unbuffered = inNode ? { redirect: "error" as const, window: null } : {};
      if (upload instanceof ReadableStream) {
        const streamed = { body: frameUpload(x.json, upload, life, () => (spent = true)), duplex: "half" };
        return { ...unbuffered, ...streamed };
      }
      life.timing(false); // fetch does not say whether a Blob is moving
      return { ...unbuffered, body: new Blob([`${x.json}\n{"bytes":${upload.size}}\n`, upload, '{"end":true}\n']) };
    },

    async results(x, response, life) {
      if (result === undefined) return readResults(x, response);
      if (!response.body || response.headers.get("Content-Type")?.split(";")[0] !== streamType) throw new UnreadableReply("it is not a stream");
      const frames = new FrameReader(response.body, x.transport.maxReplyBytes);
      const results = decodeResults(x, await frames.line());
      life.streaming = true;
      const stream = resultStream(x, frames, result.item, life);
      results.splice(result.index, 0, result.item ? iterate(stream) : stream);
      return results;
    },
  };
}

/** If the source fails, the last frame is left out, and so the method sees a cut upload. */
function frameUpload(json: string, source: ReadableStream<Uint8Array>, life: AttemptLife, onRead: () => void): ReadableStream<Uint8Array> {
  const line = (text: string) => new TextEncoder().encode(`${text}\n`);
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  life.signal.addEventListener("abort", () => void reader?.cancel(life.signal.reason).catch(() => {}));
  return new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(line(json)),
    async pull(controller) {
      life.signal.throwIfAborted();
      onRead();
      life.timing(false);
      const { done, value } = await (reader ??= source.getReader()).read();
      life.signal.throwIfAborted(); // a cancelled source is done too
      life.timing(true);
      if (done) {
        controller.enqueue(line('{"end":true}'));
        return controller.close();
      }
      if (!(value instanceof Uint8Array)) mismatch("a chunk of the upload", "a Uint8Array");
      controller.enqueue(line(`{"bytes":${value.length}}`));
      if (value.length > 0) controller.enqueue(value);
    },
  }, { highWaterMark: 0 });
}

/** Reads a frame only when the caller asks for one, so a slow reader slows the method. */
function resultStream(x: Exchange, frames: FrameReader, item: WireType | undefined, life: AttemptLife): ReadableStream<unknown> {
  let owed = 0, total = 0;
  const next = async (): Promise<{ value: unknown } | { problem: ProblemDocument } | "end"> => {
    life.signal.throwIfAborted();
    while (owed === 0) {
      const frame = decodeReply(await frames.line(), (json) => {
        const { end, error, bytes, item: value } = membersOf(json, "a frame");
        if (end === true) return "end";
        if (error !== undefined) return { problem: decodeProblem(error, x.service) };
        if (item && value !== undefined) return { value: decodeValue(item, value, "an item") };
        return !item && bytes !== undefined ? Number(decodeValue("uint64", bytes, "a frame's size")) : mismatch("a frame", "of a known kind");
      });
      if (typeof frame !== "number") return frame;
      if ((total += owed = frame) > x.transport.maxStreamBytes) throw new RangeError(`the stream is over the limit of ${x.transport.maxStreamBytes} bytes (maxStreamBytes)`);
    }
    const value = await frames.bytes(owed);
    owed -= value.length;
    return { value };
  };
  const title = `${x.service.name}.${x.method.split(":")[0]}`;
  return new ReadableStream({
    async pull(controller) {
      const frame = await next().catch((cause: unknown) => {
        life.end();
        throw new CallError(title, { attempts: 1, inDoubt: true, cause });
      });
      if (frame !== "end" && "value" in frame) return controller.enqueue(frame.value);
      life.end();
      if (frame === "end") return controller.close();
      const last = judgeProblem(frame.problem, 0);
      conclude(title, { attempts: 1, inDoubt: last.kind !== "answered", cause: last.cause, last }, undefined);
    },
    cancel: life.end,
  }, { highWaterMark: 0 });
}

/** Not every browser can iterate over a ReadableStream. */
function iterate(stream: ReadableStream<unknown>): AsyncIterableIterator<unknown> {
  const reader = stream.getReader();
  const iterator: AsyncIterableIterator<unknown> = {
    [Symbol.asyncIterator]: () => iterator,
    next: () => reader.read().then(({ done, value }) => (done ? { done, value: undefined } : { done, value })),
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
  };
  return iterator;
}

/** Reads the lines and bytes of a framed body. Its end is always an error, since the last frame comes first. */
class FrameReader {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #maxLine: number;
  #unread: Uint8Array = new Uint8Array();

  constructor(body: ReadableStream<Uint8Array>, maxLine: number) {
    this.#reader = body.getReader();
    this.#maxLine = maxLine;
  }

  /** Returns from 1 to most bytes. */
  async bytes(most: number): Promise<Uint8Array> {
    await this.#fill();
    return this.#take(most);
  }

  /** Returns the pieces of the next line that is not empty. */
  async line(): Promise<Uint8Array[]> {
    const pieces: Uint8Array[] = [];
    for (let size = 0; ; ) {
      await this.#fill();
      const end = this.#unread.indexOf(0x0a);
      const piece = this.#take(end < 0 ? Infinity : end + 1);
      if (size === 0 && end === 0) continue;
      if ((size += piece.length) > this.#maxLine + '{"item":}\n'.length) throw new UnreadableReply(`a line is over the limit of ${this.#maxLine} bytes (maxReplyBytes)`);
      pieces.push(piece);
      if (end >= 0) return pieces;
    }
  }

  #take(most: number): Uint8Array {
    const taken = this.#unread.subarray(0, most);
    this.#unread = this.#unread.subarray(taken.length);
    return taken;
  }

  async #fill(): Promise<void> {
    while (this.#unread.length === 0) {
      const { done, value } = await this.#reader.read();
      if (done) throw new Error("the stream was cut");
      this.#unread = value;
    }
  }
}
