// Uses each kind of stream against streams_test.go, and returns what is wrong.
import { CallError, FilesClient, MethodError } from "./client.js";

export async function streams([baseUrl, host]: [string, string]): Promise<string[]> {
  const faults: string[] = [];
  const expect = (what: string, got: unknown, want: string) => void (String(got) === want || faults.push(`${what}: got ${String(got).slice(0, 300)}, want ${want.slice(0, 300)}`));
  const options = { baseUrl, retry: { backoffMs: 1, maxBackoffMs: 1, timeoutMs: 60_000 } };
  const client = new FilesClient(options);
  const cutAt = (bytes: number) => new FilesClient({ ...options, headers: () => ({ Cut: String(bytes) }) });
  const describe = (error: unknown) =>
    error instanceof CallError ? [error.outcome, error.gaveUp].join(" ").trim() : error instanceof MethodError ? FilesClient.declared(error, "ErrGone")?.name : String(error);

  const piece = Uint8Array.from({ length: 100_000 }, (_, i) => i), pieces = [piece, new Uint8Array(), piece];
  const digest = await crypto.subtle.digest("SHA-256", await new Blob(pieces).arrayBuffer());
  const sum = Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const source = (fails = false) => {
    const left = [...pieces];
    return new ReadableStream<Uint8Array>({ pull: (c) => (left.length > 0 ? c.enqueue(left.shift()!) : fails ? c.error(new Error("disk")) : c.close()) });
  };
  const upload = (c: FilesClient, body: Blob | ReadableStream<Uint8Array>) => c.upload({ name: "a" }, body).catch(describe);
  expect("a Blob", await upload(client, new Blob(pieces)), sum);
  expect("a Blob whose reply is cut", await upload(cutAt(5), new Blob(pieces)), sum);
  if (host !== "chromium") { // which sends a stream only over HTTP/2
    const used = source();
    expect("a stream", await upload(client, used), sum);
    expect("a stream that was used", await upload(client, used), "not run");
    expect("a stream whose reply is cut", await upload(cutAt(5), source()), "outcome unknown upload");
    expect("a stream that fails", (await upload(client, source(true)))?.replace(" upload", ""), "outcome unknown");
  }

  const download = async (c: FilesClient, name: string, n: number) => {
    let text = "";
    try {
      const [kind, body] = await c.download({ name, n });
      for (const reader = body.getReader(); ; ) {
        const { done, value } = await reader.read();
        if (done) return `${text}whole ${kind}`;
        text += new TextDecoder().decode(value);
      }
    } catch (error) {
      return text + describe(error);
    }
  };
  const line = '{"end":true}\n';
  expect("a download", await download(client, "a", 20_000), `${line.repeat(20_000)}whole text`);
  expect("an empty download", await download(client, "a", 0), "whole text");
  expect("a download that fails", await download(client, "fails", 2), `${line}${line}ErrGone`);
  expect("a download that is cut", await download(cutAt('{"result":"text"}\n{"bytes":26}\n'.length + line.length), "a", 2), `${line}outcome unknown`);
  expect("a download over the limit", await download(new FilesClient({ ...options, maxStreamBytes: 25 }), "a", 2), "outcome unknown");

  const watch = async (c: FilesClient, name: string, first: number | bigint, stop?: "break" | AbortController) => {
    const items: unknown[] = [];
    try {
      for await (const n of await c.watch({ name, first }, { signal: stop instanceof AbortController ? stop.signal : undefined })) {
        items.push(n);
        if (stop === "break") break;
        stop?.abort();
      }
    } catch (error) {
      items.push(describe(error));
    }
    return items;
  };
  expect("a watch", await watch(client, "a", 2n ** 53n - 1n), "9007199254740991,9007199254740992,9007199254740993");
  expect("a watch that fails", await watch(client, "fails", 1), "1,2,3,ErrGone");
  expect("a watch that is left", await watch(client, "endless", 1, "break"), "1");
  expect("a watch that is aborted", await watch(client, "endless", 1, new AbortController()), "1,outcome unknown");

  // Cut in its first line, a stream is opened again. After that it has the whole items, and an error.
  const head = "{}\n".length, item = '{"item":1}\n'.length;
  for (let cut = 0; cut < head + 3 * item + line.length; cut++) {
    const want = cut < head ? [1, 2, 3] : [...[1, 2, 3].slice(0, Math.floor((cut - head) / item)), "outcome unknown"];
    expect(`a watch that is cut at ${cut}`, await watch(cutAt(cut), "a", 1), String(want));
  }
  return faults;
}
