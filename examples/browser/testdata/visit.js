// node visit.js CHROMIUM URL opens the page. For each line of its input, "click" or "reload",
// it does that, and prints what the page then says.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [executablePath, url] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"], timeout: 0 });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(url);
  for await (const action of createInterface(process.stdin)) {
    await (action === "click" ? page.click("button") : page.reload());
    await page.waitForSelector("button:enabled");
    console.log(await page.textContent("output"));
  }
} finally {
  await browser.close();
}
