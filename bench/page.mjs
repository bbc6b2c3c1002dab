// Times the fleet's page of GPUVIGIL_HUB in Chromium, signed in with GPUVIGIL_TOKEN. Prints milliseconds as JSON.
import { launch } from "../tests/browser/chromium.js";

const LOADS = 10;
const { GPUVIGIL_HUB: hub, GPUVIGIL_TOKEN: token } = process.env;

/** Runs in the page from its start. It is usable after the frame that shows a finding and the painted map. */
function watch() {
  const isUsable = () =>
    document.querySelector("main li a[href^='/findings/']") && document.querySelector("[role=application] canvas");
  window.usable = new Promise((resolve) => {
    const look = () =>
      isUsable() ? requestAnimationFrame(() => resolve(performance.now())) : requestAnimationFrame(look);
    requestAnimationFrame(look);
  });
}

/** A new context has nothing in its cache. */
async function load(browser) {
  const context = await browser.newContext({ viewport: { width: 1920, height: 1080 } });
  await context.request.post(`${hub}/api/v1/session`, { headers: { "X-Requested-With": "gpuvigil" }, data: { token } });
  await context.addInitScript(watch);
  const page = await context.newPage();
  await page.goto(hub, { waitUntil: "commit" });
  const usable = await page.waitForFunction(() => window.usable, null, { timeout: 60_000 });
  return { page, ms: await usable.jsonValue() };
}

/** The times between frames while `work` goes on. */
async function frames(page, work) {
  const log = await page.evaluateHandle(() => {
    const log = { times: [], ended: false };
    const note = () => {
      log.times.push(performance.now());
      if (!log.ended) requestAnimationFrame(note);
    };
    requestAnimationFrame(note);
    return log;
  });
  await work();
  const times = await log.evaluate(async (log) => {
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    log.ended = true;
    return log.times;
  });
  return times.slice(1).map((time, at) => time - times[at]);
}

async function useMap(page) {
  const card = page.getByRole("region", { name: "Fleet map" });
  const map = card.getByRole("application");
  await map.scrollIntoViewIfNeeded();
  const legends = { Load: "100%", Temperature: "°C", Power: /\d W/, Clock: "MHz", Health: /^OK$/ };
  const recoloured = await frames(page, async () => {
    for (const [name, legend] of [...Object.entries(legends), ...Object.entries(legends)]) {
      await card.getByRole("button", { name, exact: true }).click();
      await card.getByText(legend).first().waitFor();
    }
  });

  const { x, y, width, height } = await map.boundingBox();
  const hovered = await frames(page, async () => {
    await page.mouse.move(x + 30, y + 50);
    await page.mouse.move(x + width - 30, y + height - 10, { steps: 120 });
  });

  if (await map.evaluate((element) => element.scrollHeight <= element.clientHeight)) {
    await card.getByRole("combobox", { name: "Size of the nodes" }).selectOption("Large");
  }
  await map.hover();
  let furthest = 0;
  const scrolled = await frames(page, async () => {
    for (const step of [100, -100, 100, -100]) {
      for (let turn = 0; turn < 20; turn++) await page.mouse.wheel(0, step);
      furthest = Math.max(furthest, await map.evaluate((element) => element.scrollTop));
    }
  });
  if (!furthest) throw new Error("The map did not scroll. Give it more nodes.");
  return { recoloured, scrolled, hovered };
}

const browser = await launch();
try {
  const loads = [];
  for (let count = 0; count < LOADS; count++) {
    const { page, ms } = await load(browser);
    loads.push(ms);
    await page.context().close();
  }
  const { page } = await load(browser);
  const idle = await frames(page, () => page.waitForTimeout(2000));
  console.log(
    JSON.stringify({ chromium: browser.version(), loads, frames: { "left alone": idle, ...(await useMap(page)) } }),
  );
} finally {
  await browser.close();
}
