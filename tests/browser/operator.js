import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { eventually } from "./servers.js";
import { bodyRows, fill, find, follow, onShowcase, press, readTable, shows, textOf } from "./tab.js";

const fixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
const picture = (part) => part.evaluate((element) => element.querySelector("canvas").toDataURL());
const isPressed = async (within, name) => (await find(within, "button", name).getAttribute("aria-pressed")) === "true";
const gpuOf = async (hub, node, index) => (await hub.get(`/nodes/${node.split("-")[0]}/${node}`)).gpus[index];

function fleet() {
  onShowcase("the fleet's page starts with what needs attention, worst first", async (tab) => {
    const critical = await tab.hub.list("/findings", { severity: "critical" });
    await tab.open("/");
    await shows(tab.main, /Nodes 24 /, /GPUs 192 /);
    await find(tab.page, "button", /^Simulated/).waitFor();
    const items = find(tab.card("Needs attention"), "listitem");
    assert.ok(critical.length >= 3);
    for (const { node, summary } of critical) {
      const item = items.filter({ hasText: `${node} ${summary}` });
      await find(item, "img", "Critical").waitFor();
    }
    await find(items.nth(critical.length - 1), "img", "Critical").waitFor();
    const [attention, map] = await Promise.all(
      ["Needs attention", "Fleet map"].map((name) => tab.card(name).boundingBox()),
    );
    assert.ok(attention.y < map.y || attention.x < map.x);
    await items.filter({ hasText: "fell off the bus" }).click();
    await tab.titled("GPU 3 fell off the bus (Xid 79)");
  });

  onShowcase("the map has five colourings, each with its address", async (tab) => {
    const { page } = tab;
    await tab.open("/");
    const [card, map] = [tab.card("Fleet map"), find(page, "application", "Fleet map")];
    const seen = [await picture(map)];
    for (const [name, scale] of Object.entries({
      Load: /100%/,
      Temperature: /\d °C/,
      Power: /\d W/,
      Clock: /\d MHz/,
    })) {
      await press(card, name);
      await shows(card, scale);
      assert.ok(!seen.includes(await picture(map)), name);
      seen.push(await picture(map));
      await tab.at(`/?colour=${name.toLowerCase()}`);
    }
    await tab.reload();
    assert.ok(await isPressed(card, "Clock"));
  });

  onShowcase("the map is read and opened by keyboard and by pointer", async (tab) => {
    const { page } = tab;
    await tab.open("/?cluster=train");
    const [map, tip] = [find(page, "application", "Fleet map"), find(page, "tooltip")];
    await map.focus();
    for (const key of ["Home", "ArrowRight", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
    await shows(tip, "train-04 · Critical");
    for (let gpu = 0; gpu <= 3; gpu++) await page.keyboard.press("Shift+ArrowRight");
    await shows(tip, "GPU 3 · Critical");
    await page.keyboard.press("Enter");
    await tab.titled("GPU 3 of train-04");

    await page.goBack();
    await map.hover({ position: { x: 30, y: 50 } });
    await shows(tip, "train-01");
    await map.click({ position: { x: 30, y: 50 } });
    await tab.titled(/train-01/);
  });

  onShowcase("the theme follows the system, and a choice outlasts a reload", async (tab) => {
    const ground = () => tab.page.evaluate(() => getComputedStyle(document.body).color);
    await tab.open("/check");
    const light = await ground();
    await press(tab.page, "Use the dark theme");
    await tab.reload();
    assert.notEqual(await ground(), light);
    await press(tab.page, "Use the light theme");
    await eventually(async () => assert.equal(await ground(), light));
    await tab.page.emulateMedia({ colorScheme: "dark" });
    await eventually(async () => assert.notEqual(await ground(), light));
  });
}

function nodesAndGpus() {
  onShowcase("a node has its GPUs' readings, and a lost GPU a dash with its reason", async (tab) => {
    const { page } = tab;
    await tab.open("/nodes");
    await follow(tab.main, "train-04");
    await tab.at("/nodes/train/train-04");
    await shows(tab.card("Active findings"), "GPU 3 fell off the bus");
    const table = find(page, "table", "GPUs");
    const rows = await readTable(table);
    assert.equal(rows.length, 8);
    assert.match(rows[0].Temperature, /^\d+ °C$/);
    assert.deepEqual([rows[3].Status, rows[3].Temperature, rows[3].Power, rows[3].Load], ["Critical", "—", "—", "—"]);
    await bodyRows(table).nth(3).getByText("—").first().hover();
    await shows(find(page, "tooltip"), "No reading: the GPU is lost");
    assert.equal((await tab.exported(tab.card("GPUs"))).rows[3].temperature_celsius, "");
    await follow(table, "GPU 0");
    await tab.titled("GPU 0 of train-04");
  });

  onShowcase("a GPU has its record, links and processes, and history that zooms and marks findings", async (tab) => {
    const { page } = tab;
    const gpu = await gpuOf(tab.hub, "train-01", 5);
    await tab.open(`/gpus/${gpu.uuid}`);
    await shows(tab.card("Record"), gpu.uuid, gpu.serial, gpu.pci);
    await shows(tab.card("NVLinks"), "Active");
    await shows(tab.card("Processes"), gpu.processes.length ? `${gpu.processes[0].pid}` : "No process");
    await shows(tab.card("Where it has been"), "train-01");
    const history = tab.card("History");
    const marks = find(history, "list", "Findings marked on the charts");
    await shows(marks, "overheating");

    const chart = find(history, "img", /^Temperature over time/);
    await chart.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await chart.boundingBox();
    await page.mouse.move(x + width * 0.75, y + height / 2);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.92, y + height / 2, { steps: 4 });
    await page.mouse.up();
    const span = () => {
      const query = new URL(page.url()).searchParams;
      return query.get("to") - query.get("from");
    };
    await eventually(() => assert.ok(span() > 300 && span() < 1200, tab.address));
    // The fault began before this range.
    await marks.waitFor({ state: "detached" });
    const zoomed = span();
    await tab.reload();
    await shows(history, /UTC to .* UTC/);
    await press(history, "Zoom in");
    await eventually(() => assert.ok(Math.abs(span() - zoomed / 2) <= 1));
    await press(history, "6h");
    await find(marks, "link").first().click();
    await eventually(() => assert.match(tab.address, /^\/findings\/\d+$/));
  });
}

function findingsAndJobs() {
  onShowcase("a finding has evidence, jobs and steps, and is acknowledged and silenced", async (tab) => {
    const { page, hub } = tab;
    const [finding] = await hub.list("/findings", { node: "train-04", severity: "critical" });
    const path = `/findings/${finding.id}`;
    await tab.open("/findings");
    await find(page, "combobox", "Severity").selectOption("Critical");
    await tab.reload();
    const rows = await readTable(find(page, "table", "Active findings"));
    assert.deepEqual([...new Set(rows.map((row) => row.Severity))], ["Critical"]);
    await follow(tab.main, finding.summary);
    await tab.at(path);
    await shows(tab.card("Evidence"), "GPU has fallen off the bus");
    await shows(tab.card("Next steps"), "sudo nvidia-bug-report.sh");
    await shows(tab.card("Affected jobs"), `Job ${finding.workloads[0].job}`);

    const dialog = find(page, "dialog");
    await press(page, "Acknowledge");
    await fill(dialog, "Comment (optional)", "Ticket 4711");
    await press(dialog, "Acknowledge");
    await shows(tab.card("Details"), "Acknowledged", "Ticket 4711");
    await press(page, "Silence");
    await press(dialog, "6h");
    await tab.audit();
    await press(dialog, "Silence");
    await shows(tab.card("Details"), "Silenced");
    const { acknowledged, silenced } = await hub.get(path);
    assert.equal(Math.round((Date.parse(silenced.until) - Date.parse(acknowledged.time)) / 3_600_000), 6);

    await press(page, "End the silence");
    await press(page, "Take back the acknowledgement");
    await eventually(async () => {
      const now = await hub.get(path);
      assert.deepEqual([now.acknowledged, now.silenced], [null, null]);
    });
  });

  onShowcase("jobs show their idle GPU-hours, and each its GPUs side by side", async (tab) => {
    const { page, hub } = tab;
    const idle = await eventually(async () => {
      const workloads = await hub.list("/workloads", { limit: 1000 });
      return workloads.find((each) => each.pod && each.idle_gpu_hours > 0 && each.idle_gpu_hours === each.gpu_hours)
        .pod;
    });
    await tab.open("/jobs");
    await fill(page, "Filter: Running now", idle);
    await eventually(async () => {
      const [row] = await readTable(find(page, "table", "Running now"));
      assert.ok(row["Job or pod"].startsWith(idle));
      assert.match(row["Idle GPU-hours"], /\b100%/);
    });

    const job = (await hub.list("/workloads", { node: "train-[13-14]" })).find((each) => each.gpu_count > 1);
    await fill(page, "Filter: Running now", job.job);
    await follow(tab.main, `Job ${job.job}`);
    await tab.at(`/jobs/${job.id}`);
    const charts = tab.card("GPUs side by side");
    await find(charts, "img", /^Power over time/).waitFor();
    assert.equal(await find(charts, "button", /GPU \d$/).count(), job.gpu_count);
    assert.equal((await readTable(find(page, "table", "Its GPUs now"))).length, job.gpu_count);
  });
}

function searchAndCheck() {
  onShowcase("one box finds a node, a UUID, a pod, a job and a user, by keyboard", async (tab) => {
    const { page, hub } = tab;
    const [pod] = await hub.list("/workloads", { cluster: "serve" });
    const [job] = await hub.list("/workloads", { node: "train-13" });
    const { uuid } = await gpuOf(hub, "serve-03", 2);
    await tab.open("/check");
    for (const [text, address] of [
      ["TRAIN-07", "/nodes/train/train-07"],
      [uuid.slice(4), `/gpus/${uuid}`],
      [pod.pod, `/jobs/${pod.id}`],
      [job.job, `/jobs/${job.id}`],
      [job.user, `/jobs?user=${job.user}`],
    ]) {
      await page.keyboard.press("/");
      await page.keyboard.insertText(text);
      await page.keyboard.press("Enter");
      await tab.at(address);
      await tab.loaded();
    }
    await shows(find(page, "table", "Running now"), `Job ${job.job}`);
    await tab.search("no-such-thing");
    await page.getByText("Nothing matches “no-such-thing”").waitFor();
    await (await tab.search("serve-0")).first().waitFor();
    await tab.audit();
  });

  onShowcase("check gives the verdict on pasted text and on a dropped file", async (tab) => {
    const { page } = tab;
    await tab.open("/check");
    await press(page, "Check");
    await shows(find(page, "alert"), "There is nothing to check");

    const input = find(page, "textbox", "Output to check");
    await input.fill(fixture("dmesg.txt").toString());
    await press(page, "Check");
    await shows(tab.main, "Pasted text: Critical", "fell off the bus (Xid 79)", "Reboot the node");

    const dataTransfer = await page.evaluateHandle(
      (bytes) => {
        const dragged = new DataTransfer();
        dragged.items.add(new File([new Uint8Array(bytes)], "report.xml.gz"));
        return dragged;
      },
      Array.from(gzipSync(fixture("report.xml"))),
    );
    await input.dispatchEvent("drop", { dataTransfer });
    await shows(tab.main, "report.xml.gz: Critical", "GPU 1 is lost");
    assert.equal((await readTable(find(page, "table", "GPUs"))).length, 2);
    await tab.audit();

    await input.fill("Dear diary");
    await press(page, "Check");
    await shows(tab.main, "Pasted text: Unknown");
    assert.doesNotMatch(await textOf(tab.main), /GPU 1 is lost/);
  });
}

export function operator() {
  fleet();
  nodesAndGpus();
  searchAndCheck();
  findingsAndJobs();
}
