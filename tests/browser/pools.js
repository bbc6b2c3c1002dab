import assert from "node:assert/strict";
import { eventually } from "./servers.js";
import { bodyRows, fill, find, follow, onOwnHub, onShowcase, press, readTable, shows, textOf } from "./tab.js";

const short = (profile) => profile.replace(/^(NVIDIA|Tesla) /, "");
const summary = (counts) => `${counts.in_use} in use, ${counts.available} available, ${counts.unavailable} unavailable`;
const STATES = {
  "in-use": "In use by this pool",
  outside: "In use outside it",
  idle: "Idle",
  unavailable: "Unavailable",
};
const THROTTLES = {
  hw_thermal: "Hardware thermal slowdown",
  power_cap: "Power cap",
  sw_thermal: "Software thermal slowdown",
};

const monitoring = (tab) => find(tab.page, "table", "Jobs and pods");
/** The cell under the heading that starts so, as a unit may follow the name. */
const under = (row, heading) => Object.entries(row).find(([name]) => name.startsWith(heading))[1];

function projectAndAllocation() {
  onShowcase("a project has its profile distribution and a card for each pool, with the API's numbers", async (tab) => {
    const { hub } = tab;
    await tab.open("/projects");
    assert.equal(await find(tab.main, "article").count(), 3);
    await follow(tab.main, "vision");
    await tab.titled("vision");
    await tab.loaded();
    await eventually(async () => {
      const [project, pools] = [await hub.get("/projects/vision"), await hub.list("/pools", { project: "vision" })];
      assert.ok(project.profiles.length > 2 && pools.length > 2);
      for (const counts of project.profiles) {
        const bar = find(tab.card("Profile distribution"), "listitem").filter({ hasText: short(counts.profile) });
        assert.equal(await find(bar, "img").getAttribute("aria-label"), summary(counts));
      }
      assert.equal(await find(tab.main, "article").count(), pools.length);
      for (const pool of pools) {
        const text = await textOf(tab.tile(pool.name));
        assert.match(pool.created, /^\d{4}-\d\d-\d\d$/);
        for (const part of [
          `Total GPUs ${pool.gpus} `,
          `GPUs in use ${pool.gpus_in_use} `,
          ` ${Math.round(pool.percent_in_use)}% `,
          ` ${pool.in_use} / ${pool.total} `,
          ...pool.profiles.map((each) => short(each.profile)),
          pool.created,
        ]) {
          assert.ok(text.includes(part), `No "${part}" in: ${text}`);
        }
        assert.equal(await find(tab.tile(pool.name), "img", summary(pool)).count(), 1);
      }
      assert.ok(project.flags.length > 0);
      const flags = (await tab.exported(tab.card("Out of place"))).rows;
      assert.deepEqual(flags.map((flag) => flag.kind).sort(), project.flags.map((flag) => flag.kind).sort());
    });
    await tab.tile("vision-serve").click();
    await tab.at("/pools/vision-serve");
  });

  onShowcase("Allocation counts each node's profiles, and draws each GPU's slices in place", async (tab) => {
    const path = "/pools/vision-serve";
    const [pool, nodes] = [await tab.hub.get(path), await tab.hub.list(`${path}/nodes`)];
    await tab.open(path);
    await shows(tab.main, `Slots in use ${pool.in_use} / ${pool.total}`, `Available ${pool.available} `);
    const rows = await readTable(find(tab.page, "table", "Node-Profile"));
    assert.deepEqual(
      rows.map((row) => `${row.Cluster}/${row.Node}`),
      nodes.map((node) => `${node.cluster}/${node.name}`),
    );
    for (const [at, node] of nodes.entries()) {
      for (const { profile, in_use, available } of node.profiles) {
        assert.match(rows[at][short(profile)], new RegExp(`^${in_use} allocated . ${available} free`));
      }
    }

    const { gpus } = nodes.find((node) => node.name === "serve-05");
    const states = new Set();
    for (const gpu of gpus) {
      const drawing = find(tab.tile("serve-05"), "listitem").filter({ hasText: `GPU ${gpu.index}` });
      const drawn = await find(drawing, "button").evaluateAll((slices) =>
        slices.map((slice) => ({ name: slice.ariaLabel, ...slice.getBoundingClientRect().toJSON() })),
      );
      assert.equal(drawn.length, gpu.slots.length);
      const [first, last] = [gpu.slots[0], gpu.slots.at(-1)];
      const unit = (drawn.at(-1).right - drawn[0].left) / (last.start + last.size - first.start);
      for (const [at, slot] of gpu.slots.entries()) {
        assert.ok(drawn[at].name.startsWith(`${slot.profile}: ${STATES[slot.state]}`), drawn[at].name);
        const place = [first.start + (drawn[at].left - drawn[0].left) / unit, drawn[at].width / unit];
        assert.deepEqual(place.map(Math.round), [slot.start, slot.size]);
        states.add(slot.state);
      }
    }
    assert.deepEqual([...states].sort(), ["idle", "in-use", "outside"]);
  });
}

function monitoringTab() {
  onShowcase("Monitoring has the API's row for each pod, and marks the whole GPU's readings", async (tab) => {
    await tab.open("/pools/vision-serve");
    await follow(tab.page, "Monitoring");
    await tab.at("/pools/vision-serve/monitoring");
    const numbers = (text) => (text.replaceAll(",", "").match(/[\d.]+/g) ?? []).map(Number);
    const slots = await eventually(async () => {
      const slots = await tab.hub.list("/pools/vision-serve/slots", { sort: "name", limit: 50 });
      const rows = await readTable(monitoring(tab));
      assert.equal(rows.length, slots.length);
      for (const [at, { workload, profile, uuid, status, readings }] of slots.entries()) {
        const row = rows[at];
        assert.ok(row["Job or pod"].startsWith(workload.pod));
        assert.ok(row["GPU UUID"].includes(uuid.slice(0, 12)));
        assert.deepEqual([row.Profile, row.Status.toLowerCase()], [short(profile), status]);
        for (const [heading, ...wanted] of [
          ["SM activity", readings.sm_activity_ratio * 100],
          ["SM occupancy", readings.sm_occupancy_ratio * 100],
          ["SM clock", readings.sm_clock_mhz, readings.sm_clock_max_mhz],
          ["Tensor activity", readings.tensor_activity_ratio * 100],
          ["Memory used", readings.memory_used_mib / 1024, readings.memory_total_mib / 1024],
          ["Memory clock", readings.memory_clock_mhz],
          ["Temperature", readings.temperature_celsius],
          ["Power", readings.power_watts],
        ]) {
          const shown = numbers(under(row, heading));
          const isRounded = (value, place) => Math.abs(shown[place] - value) < 0.51;
          assert.ok(wanted.every(isRounded), `${heading}: ${shown} for ${wanted}`);
        }
      }
      return slots;
    });
    const marks = (isWanted) => find(bodyRows(monitoring(tab)).nth(slots.findIndex(isWanted)), "button", /whole GPU/);
    assert.equal(await marks((slot) => slot.gpu_instance !== null).count(), 4);
    assert.equal(await marks((slot) => slot.gpu_instance === null).count(), 0);
  });

  onShowcase("the flame, the bolt and the thermometer are explained on hover and on focus", async (tab) => {
    const { page, hub } = tab;
    const pools = await hub.list("/pools");
    for (const [key, name] of Object.entries(THROTTLES)) {
      const slots = await Promise.all(pools.map((pool) => hub.list(`/pools/${pool.name}/slots`, { limit: 1000 })));
      const at = slots.findIndex((rows) => rows.some((row) => row.throttle[key]));
      await tab.open(`/pools/${pools[at].name}/monitoring?q=${slots[at].find((row) => row.throttle[key]).uuid}`);
      const mark = find(monitoring(tab), "button", new RegExp(`^${name}: active`)).first();
      const explanation = new RegExp(`^${name}: active .*clocks`);
      await mark.hover();
      await shows(find(page, "tooltip"), explanation);
      await page.mouse.move(0, 0);
      await find(page, "tooltip").waitFor({ state: "detached" });
      await mark.focus();
      await shows(find(page, "tooltip"), explanation);
    }
  });

  onShowcase("Monitoring sorts and searches in its address, exports, and a row opens its charts", async (tab) => {
    const { page, hub } = tab;
    const sorted = (sign) =>
      eventually(async () => {
        const watts = (await readTable(monitoring(tab))).map((row) => Number.parseInt(under(row, "Power"), 10));
        assert.ok(new Set(watts).size > 2);
        assert.deepEqual(
          watts,
          [...watts].sort((a, b) => sign * (a - b)),
        );
      });
    await tab.open("/pools/vision-serve/monitoring");
    const heading = find(find(monitoring(tab), "columnheader"), "button", /^Power/);
    await heading.click();
    await sorted(-1);
    await heading.click();
    await sorted(1);

    const slots = await hub.list("/pools/vision-serve/slots", { q: "2g.20gb" });
    const narrowed = () =>
      eventually(async () =>
        assert.deepEqual(
          (await readTable(monitoring(tab))).map((row) => row.Profile),
          slots.map(() => "2g.20gb"),
        ),
      );
    await fill(page, "Filter: Jobs and pods", "2g.20gb");
    await narrowed();
    await tab.reload();
    await narrowed();
    await sorted(1);
    const { rows } = await tab.exported(tab.card("Jobs and pods"));
    assert.deepEqual(
      rows.map((row) => [row.name, row.uuid, row.simulated]).sort(),
      slots.map((slot) => [slot.workload.pod, slot.uuid, "true"]).sort(),
    );

    const [slot] = slots;
    await bodyRows(monitoring(tab)).filter({ hasText: slot.workload.pod }).getByText("2g.20gb").click();
    await tab.at(`/gpus/${slot.uuid}?instance=${slot.gpu_instance}`);
    await find(tab.card("History"), "img", /^SM activity over time/).waitFor();
  });
}

function editing() {
  onOwnHub("an admin makes, edits and deletes a project and a pool, and an overlap is refused", async (tab) => {
    const { page, hub } = tab;
    await hub.simulate("--nodes", "4", "--mig", "1");
    await tab.open("/pools");
    await shows(tab.main, "one for each cluster and model");

    await follow(page, "Projects");
    await follow(tab.main, "New project");
    await fill(page, "Name", "lab");
    await fill(page, "Slurm accounts", "vision, physics");
    await press(page, "Create the project");
    await tab.at("/projects/lab");
    await shows(tab.main, "This project has no pool");
    await follow(tab.main, "Edit");
    await fill(page, "Kubernetes namespaces", "lab-dev");
    await press(page, "Save");
    await tab.at("/projects/lab");
    const { accounts, namespaces } = await hub.get("/projects/lab");
    assert.deepEqual([accounts.sort(), namespaces], [["physics", "vision"], ["lab-dev"]]);

    await follow(tab.main, "New pool");
    await fill(page, "Name", "lab-main");
    await fill(page, "Nodes", "sim-[001-002]");
    await shows(tab.card("Preview"), "Total GPUs 16 ");
    await press(page, "Create the pool");
    await tab.at("/pools/lab-main");
    await follow(tab.main, "Edit");
    await press(page, "Add a selector");
    const slices = { Nodes: "sim-004", GPUs: "0", Profile: "1g.10gb", "Slots in all": "3" };
    for (const [label, text] of Object.entries(slices)) await fill(tab.card("Selector 2"), label, text);
    await press(page, "Save");
    await shows(tab.main, /Slots in use \d+ \/ 19 /);
    assert.equal((await hub.get("/pools/lab-main")).project, "lab");

    tab.expected.push(/status of 409/);
    await tab.open("/new/pool");
    await fill(page, "Name", "greedy");
    await fill(page, "Nodes", "sim-[002-003]");
    await press(page, "Create the pool");
    await shows(find(page, "alert"), "overlaps the pool lab-main", /sim-.*002/);
    await tab.audit();
    assert.deepEqual(
      (await hub.list("/pools")).map((pool) => pool.name),
      ["lab-main"],
    );
    await fill(page, "Nodes", "sim-003");
    await press(page, "Create the pool");
    await tab.at("/pools/greedy");

    // The editor may ask for the pool once more as it goes.
    tab.expected.push(/status of 404.*greedy/);
    await follow(tab.main, "Edit");
    await press(page, "Delete");
    await press(find(page, "dialog"), "Delete");
    await tab.at("/pools");
    await tab.tile("lab-main").waitFor();
    assert.equal(await tab.tile("greedy").count(), 0);
  });
}

export function pools() {
  projectAndAllocation();
  monitoringTab();
  editing();
}
