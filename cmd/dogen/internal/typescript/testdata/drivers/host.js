// node host.js node|workerd|chromium ADDRESS [CHROMIUM] serves jobs.js, run by that program.
// It prints its URL when it is ready, and ends with its standard input.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const [name, address, executablePath] = process.argv.slice(2);
const url = new URL(`http://${address}`);
const modules = ["jobs.js", ...readdirSync(".").filter((file) => /^(?!jobs|case_)\w+\.d\.ts$/.test(file)).map((file) => file.replace("d.ts", "js"))];

async function runJob(body) {
  const { default: jobs } = await import("./jobs.js");
  const response = await jobs.fetch(new Request("http://127.0.0.1/", { method: "POST", body }));
  return [response.status, await response.text()];
}

async function listen(run) {
  await once(createServer(async (request, response) => {
    const file = request.url.slice(1);
    if (request.method === "POST") {
      const [status, body] = await run(await text(request));
      response.writeHead(status).end(body);
    } else if (modules.includes(file)) {
      response.writeHead(200, { "Content-Type": "text/javascript" }).end(readFileSync(file));
    } else {
      response.writeHead(200, { "Content-Type": "text/html" }).end("<!doctype html>");
    }
  }).listen(url.port, url.hostname), "listening");
}

// Each starts its program, and returns the function that stops it.
const hosts = {
  node: () => listen(runJob),

  async chromium() {
    const { chromium } = await import("playwright-core");
    const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"], timeout: 0 });
    const page = await browser.newPage();
    await listen((body) => page.evaluate(runJob, body));
    await page.goto(url.href, { timeout: 0 });
    return () => browser.close();
  },

  async workerd() {
    writeFileSync("workerd.capnp", `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [
          (name = "main", worker = (
            modules = [${modules.map((file) => `(name = "${file}", esModule = embed "${file}")`)}],
            compatibilityDate = "2026-09-01", globalOutbound = "loopback")),
          (name = "loopback", network = (allow = ["127.0.0.1/32"])),
        ],
        sockets = [(name = "http", address = "${address}", http = (), service = "main")]);`);
    const { default: program } = createRequire(import.meta.url)("workerd");
    const child = spawn(program, ["serve", "workerd.capnp", "--control-fd=3"], { stdio: ["ignore", "ignore", "inherit", "pipe"] });
    const exit = once(child, "exit").then(() => process.exit());
    await once(child.stdio[3], "data"); // it is listening
    return () => (child.kill("SIGKILL"), exit);
  },
};

const stop = await hosts[name]();
console.log(url.href);
await text(process.stdin);
await stop?.();
process.exit();
