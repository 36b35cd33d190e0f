// What the Go tests can ask a host to run. It is also workerd's entry point.
import { faults, reported } from "./faults.js";
import { streams } from "./streams.js";
import { values } from "./values.js";

const jobs = { faults, reported, streams, values };

export default {
  async fetch(request: Request): Promise<Response> {
    const [job, input] = (await request.json()) as [keyof typeof jobs, never];
    return jobs[job](input).then(
      (result) => Response.json(result),
      (error: Error) => new Response(`${error}\n${error.stack}`, { status: 500 }),
    );
  },
};
