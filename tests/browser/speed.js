import assert from "node:assert/strict";
import { eventually } from "./servers.js";
import { bodyRows, find, follow, onOwnHub, onShowcase, press, readTable, shows } from "./tab.js";

/** The showcase's job of three nodes, once the hub has named the GPU that it waits for. */
const slowJob = (hub) =>
  eventually(async () => {
    const [{ id }] = await hub.list("/workloads", { node: "train-01" });
    const speed = await hub.get(`/workloads/${id}/speed`);
    const finding = speed.findings.find((each) => each.slowness?.estimate.gpu_hours_lost > 0.01);
    assert.ok(finding && (await hub.get(`/workloads/${id}/heat`)).rows[0].values.some((value) => value > 0));
    return { id, speed, finding };
  });

const coloursOf = (row) =>
  row.locator(".strip i").evaluate((strip) => strip.style.backgroundImage.match(/(lag|ramp)-\d|transparent/g));

/** Gives the page a heat map of `limit` rows, out of a job of 16,384 GPUs. */
function hugeJob(route) {
  const limit = Number(new URL(route.request().url()).searchParams.get("limit") ?? 64);
  const times = Array.from({ length: 180 }, (_, at) => 1_766_743_200 + 10 * at);
  const rows = Array.from({ length: limit }, (_, at) => ({
    node: at ? `a-long-name-of-a-node-${at >> 3}.cluster.example.org` : "<u>slow</u>",
    index: at % 8,
    uuid: null,
    gpu_instance: null,
    rank: 16_383 - at,
    suspect: at === 0,
    values: times.map((_, column) => (column >= 60 && column < 90 ? null : at === 0 && column >= 120 ? 22 : -0.2)),
  }));
  const counts = { gpu_count: 16_384, left_out: 16_384 - limit, suspects_left_out: 0 };
  return route.fulfill({
    json: { field: "clock_deficit_percent", step_seconds: 10, note: null, times, rows, ...counts },
  });
}

export function speed() {
  onShowcase("a job's page says why it is slow in the hub's words, and leads to the finding", async (tab) => {
    const { id, speed, finding } = await slowJob(tab.hub);
    await tab.open(`/jobs/${id}`);
    const card = tab.card("Why is it slow?");
    await shows(card, /waits for .*GPU 5 of train-01 \(rank 5\).* estimated/, "CPU placement");
    assert.equal(await find(card, "listitem").count(), speed.points.length);
    await tab.audit();

    await follow(card, `Finding ${finding.id}`);
    await shows(
      tab.card("What the job waits for"),
      "Cause Software thermal slowdown",
      finding.slowness.job,
      "Rank 5 of 24",
      /Since .* UTC, for \d/,
      /SM clock \d{3} MHz against 1,\d{3} MHz on its 23 peers/,
      /Estimate The job runs about \d+% slower\. About [\d.]+ GPU-hours are lost/,
    );
    assert.doesNotMatch(await tab.card("What the job waits for").innerText(), /_/);
    await tab.audit();
  });

  onShowcase("the heat map sets the straggler apart by place, mark, figure and colour", async (tab) => {
    const { id } = await slowJob(tab.hub);
    await tab.open(`/jobs/${id}`);
    const card = tab.card("Heat map");
    const [rows, table] = [bodyRows(card), find(card, "table")];
    const [slow, ...others] = await readTable(table);
    assert.deepEqual([slow.GPU, others.length], ["train-01 GPU 5 rank 5", 23]);
    assert.match(slow.Median, /^4\d%$/);
    for (const row of others) assert.match(row.Median, /^-?\d%$/);
    assert.equal(await find(table, "img", "Named by a finding").count(), 1);
    assert.ok((await coloursOf(rows.first())).includes("lag-6"));

    for (const [name, unit] of Object.entries({ Clock: / MHz$/, Load: /^\d+%$/, Power: / W$/, Temperature: / °C$/ })) {
      await press(card, name);
      await tab.at(`/jobs/${id}?heat=${name.toLowerCase()}`);
      await eventually(async () => assert.match((await readTable(table))[0].Median, unit));
    }
    await find(card, "combobox").selectOption("Last 15m");
    await tab.reload();
    await tab.at(`/jobs/${id}?heat=temperature&span=15m`);
    assert.match((await readTable(table))[0].Highest, /^8\d °C$/);
  });

  onShowcase("the heat map of a job that waits for a host opens on the load", async (tab) => {
    const { id, finding } = await slowJob(tab.hub);
    const findings = [{ ...finding, slowness: { ...finding.slowness, cause: "host" } }];
    await tab.page.route(/\/v1\/findings\?.*job=/, (route) => route.fulfill({ json: { findings, next: null } }));
    await tab.open(`/jobs/${id}`);
    const card = tab.card("Heat map");
    await eventually(async () => assert.match((await readTable(find(card, "table")))[0].Median, /^(9\d|100)%$/));
    await press(card, "Deficit");
    await tab.at(`/jobs/${id}?heat=deficit`);
  });

  onShowcase("the heat map is read by keyboard and by pointer, has gaps, and shows part of a huge job", async (tab) => {
    const { page, hub } = tab;
    const [{ id }] = await hub.list("/workloads", { node: "train-01" });
    await page.route(/\/heat\b/, hugeJob);
    try {
      await tab.open(`/jobs/${id}`);
      const [card, tip] = [tab.card("Heat map"), find(page, "tooltip")];
      await shows(card, "64 of 16,384 GPUs", "<u>slow</u> GPU 0 rank 16383");
      assert.deepEqual(await coloursOf(bodyRows(card).first()), ["lag-0", "transparent", "lag-0", "lag-4"]);
      await card
        .locator(".strip")
        .first()
        .hover({ position: { x: 0.4 * (await card.locator(".strip").first().boundingBox()).width, y: 5 } });
      await shows(tip, "Named by a finding", /Idle, or no reading · .* 10:1[12]:/);
      await page.mouse.move(0, 0);

      await find(card, "button", "Temperature").focus();
      await page.keyboard.press("Tab");
      await shows(tip, "rank 16383", /22% · .* 10:29:50/);
      for (const key of ["Home", "ArrowRight", "PageDown", "ArrowDown"]) await page.keyboard.press(key);
      await shows(card.locator("[aria-live]"), "GPU 1 · rank 16374", /\. 0% · .* 10:00:10/);
      await page.keyboard.press("Escape");
      await tip.waitFor({ state: "detached" });
      await tab.audit();

      await press(card, "Show more GPUs");
      await shows(card, "256 of 16,384 GPUs");
      assert.equal(await bodyRows(card).count(), 256);
    } finally {
      await page.unroute(/\/heat\b/);
    }
  });

  onShowcase("Enter on the heat map opens a GPU, whose record leads to the repeat offenders", async (tab) => {
    const { page, hub } = tab;
    const { id } = await slowJob(hub);
    await tab.open(`/jobs/${id}`);
    await find(tab.card("Heat map"), "button", "Temperature").focus();
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await tab.titled("GPU 5 of train-01");
    await shows(tab.card("Across jobs"), "Jobs slowed 1 of 1", "Software thermal slowdown (1)", "Last named Now");
    await follow(tab.card("Across jobs"), "Repeat offenders");
    await tab.titled("Repeat offenders");
    await shows(tab.card("Named as stragglers"), "train-01 GPU 5");
    const { rows } = await tab.exported(tab.card("Named as stragglers"));
    const slow = rows.find((row) => row.node === "train-01");
    assert.deepEqual([slow.index, slow.jobs_named, slow.causes], ["5", "1", "Software thermal slowdown (1)"]);
    await tab.audit();
  });

  onShowcase("check compares a heavy stage with the other stages, and not with peers", async (tab) => {
    const steps = Array.from(
      { length: 160 },
      (_, at) => `${at >> 3},${at % 8},${(at % 8) >> 1},${at % 8 < 6 ? 1 : 1.6}`,
    );
    await tab.open("/check");
    await find(tab.main, "textbox").fill(["step,rank,stage,compute_s", ...steps].join("\n"));
    await press(tab.main, "Check");
    await tab.main.locator("summary", { hasText: /stage 3/i }).click();
    await shows(tab.main, "Cause A heavy pipeline stage", "Compute in a step 1.6 s against 1 s in the other stages");
  });

  onOwnHub("with no straggler, the list of offenders says so", async (tab) => {
    await tab.open("/jobs");
    await follow(tab.main, "Repeat offenders");
    await shows(tab.main, "No GPU has been named");
  });
}
