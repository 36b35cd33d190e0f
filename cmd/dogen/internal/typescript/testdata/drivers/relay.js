// node relay.js CASE... stands between Go stubs and their dispatchers. It reads each request into
// TypeScript values, makes the call with the case's client, and writes the results back for the stub.
// A request's path is /HOST:PORT/SERVICE/METHOD.
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { text } from "node:stream/consumers";

const methods = new Map();
for (const name of process.argv.slice(2)) {
  const file = `./case_${name}.js`;
  const stems = [...readFileSync(file, "utf8").matchAll(/^const spec(\S+) =/gm)].map((match) => match[1]);
  appendFileSync(file, `export const inside = { decodeValue, encodeValue, parseExactly, services: [${stems.map((stem) => `[spec${stem}, ${stem}Client]`)}] };`);
  const { inside } = await import(file);
  for (const [spec, Client] of inside.services) {
    const names = Object.getOwnPropertyNames(Client.prototype).slice(1);
    spec.methods.forEach((method, i) => methods.set(`${spec.name}/${method.name}`, { ...inside, ...method, Client, name: names[i] }));
  }
}

const server = createServer(async (request, response) => {
  const [, address, path] = /^\/([^/]+)\/(.*)/.exec(request.url);
  if (/:(stream|settle)$/.test(path)) {
    request.pipe(forward(`http://${address}/${path}`, { method: "POST", headers: request.headers }, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))));
    return;
  }
  let problem;
  response.setHeader("Do-Version", "1");
  try {
    const m = methods.get(decodeURIComponent(path));
    const json = m.parseExactly(await text(request));
    // A zero that the stub left out may have no form that its type reads.
    const args = m.decodeValue(["struct", m.params.map(([name, type]) => [name, type, "omitted"])], json, "args");
    const client = new m.Client({
      baseUrl: `http://${address}`,
      async fetch(url, init) {
        const reply = await fetch(url, init);
        problem = reply.ok ? undefined : [reply.status, await reply.clone().text()];
        return reply;
      },
    }, request.headers["do-object"] && decodeURIComponent(request.headers["do-object"]));
    const key = request.headers["do-chosen"] && request.headers["idempotency-key"];
    const result = await (m.params.length > 0 ? client[m.name](args, { key }) : client[m.name]({ key }));
    const results = m.results.length > 1 ? result : [result];
    response.end(m.encodeValue(["struct", m.results], Object.fromEntries(m.results.map(([name], i) => [name, results[i]])), "results"));
  } catch (error) {
    const [status, body] = problem ?? [400, JSON.stringify({ code: "bad_request", detail: String(error.stack) })];
    response.writeHead(status).end(body);
  }
}).listen(0, "127.0.0.1");

await once(server, "listening");
console.log(`http://127.0.0.1:${server.address().port}`);
await text(process.stdin);
process.exit();
