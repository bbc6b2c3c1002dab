import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { Exporter, eventually } from "./servers.js";
import { fill, find, follow, onOwnHub, onShowcase, press, shows, textOf } from "./tab.js";

const MARKUP = '<img src=x onerror=alert(1)><b>"x"</b>';
const FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(A1)", 'a;=1+1,"b"'];
const HOSTILE = [
  { labels: { namespace: "<u>lab", pod: MARKUP }, values: { XID_ERRORS: 79 } },
  { labels: { hpc_job: "<script>alert(2)</script>", modelName: "<u>H100</u>" } },
  ...FORMULAS.map((pod) => ({ labels: { namespace: "=lab", pod } })),
];

export function access() {
  onShowcase("the link of `up` signs in once, and leaves the address", async (tab) => {
    const { page, hub } = tab;
    await page.context().clearCookies();
    await page.goto(hub.link);
    await tab.titled("Fleet");
    assert.equal(tab.address, "/");

    await page.context().clearCookies();
    await page.goto("about:blank");
    await page.goto(hub.link);
    await tab.titled("Sign in");
    await shows(find(page, "alert"), "That link has been used");
  });

  onShowcase("a token signs in to the address asked for, in a cookie that no script reads", async (tab) => {
    const { page, hub } = tab;
    await page.context().clearCookies();
    await tab.open("/findings");
    await fill(page, "Token", "not-a-token");
    await press(page, "Sign in");
    await shows(find(page, "alert"), /token/i);
    await tab.audit();
    await fill(page, "Token", hub.admin);
    await press(page, "Sign in");
    await tab.titled("Findings");

    const cookies = await page.context().cookies();
    assert.deepEqual(
      cookies.map(({ httpOnly, sameSite }) => ({ httpOnly, sameSite })),
      [{ httpOnly: true, sameSite: "Strict" }],
    );
    const readable = await page.evaluate(() => JSON.stringify([document.cookie, localStorage, sessionStorage]));
    assert.ok(!readable.includes(hub.admin));
    await tab.reload();
    await tab.titled("Findings");

    tab.expected.push(/status of 401/);
    await press(page, "Sign out");
    await tab.titled("Sign in");
    assert.deepEqual(await page.context().cookies(), []);
    await tab.reload();
    await tab.titled("Sign in");
  });

  onShowcase("its files take at most 150 KB gzipped, and its policy stops an inline script", async (tab) => {
    const { page } = tab;
    const files = [];
    page.on("response", (answer) => answer.url().includes("/api/") || files.push(answer.url()));
    await tab.open("/");
    let bytes = 0;
    for (const url of new Set([...files, `${tab.hub.url}/assets/icon.svg`])) {
      bytes += gzipSync(await (await page.request.get(url)).body()).length;
    }
    assert.ok(bytes > 10_000 && bytes <= 150_000, `${bytes} bytes`);

    const ran = await page.evaluate(() => {
      document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
      return window.ran;
    });
    assert.equal(ran, undefined);
    await eventually(() => assert.match(tab.faults.join(), /Content.Security.Policy/));
    tab.faults.length = 0;
  });

  onShowcase("a viewer is offered no change", async (tab) => {
    const [finding] = await tab.hub.list("/findings");
    await tab.signIn(await tab.hub.token("--role", "viewer"));
    await tab.open(`/findings/${finding.id}`);
    await tab.titled(finding.summary);
    assert.equal(await find(tab.page, "button", "Acknowledge").count(), 0);
    await tab.open("/new/pool");
    await shows(tab.main, "Only an admin");
  });

  onShowcase("a project's viewer sees no other project's names in pages, answers, search or exports", async (tab) => {
    const { page, hub } = tab;
    const workloads = await hub.list("/workloads", { limit: 1000 });
    const own = workloads.filter((each) => each.project === "vision");
    const others = workloads.filter((each) => each.project !== "vision");
    const ownUsers = new Set(own.map((each) => each.user));
    const secrets = [
      "language",
      "physics",
      ...others.map((each) => each.pod ?? `Job ${each.job}`),
      ...others.map((each) => each.user).filter((user) => user && !ownUsers.has(user)),
    ];
    const secret = new RegExp(`(?<![\\w-])(${secrets.join("|")})\\b`);
    const answers = [];
    page.on("requestfinished", (request) => {
      if (!request.url().includes("/api/")) return;
      const text = request.response().then((answer) => answer.text());
      // The body of an answer goes with its page.
      answers.push(text.catch(() => ""));
    });
    const [sharedGpu] = (await hub.get("/nodes/serve/serve-05")).gpus;
    await tab.signIn(await hub.token("--role", "viewer", "--project", "vision"));

    await tab.open("/");
    await tab.at("/projects/vision");
    await tab.open("/pools/vision-notebooks");
    await find(tab.tile("serve-05"), "button", /In use outside it/)
      .first()
      .waitFor();
    for (const [address, table] of [
      ["/projects/vision"],
      ["/projects"],
      ["/pools"],
      ["/status"],
      ["/pools/vision-notebooks", "Node-Profile"],
      ["/pools/vision-serve/monitoring", "Jobs and pods"],
      ["/jobs", "Running now"],
      ["/findings?state=all", "All findings"],
      ["/nodes/serve/serve-05", "GPUs"],
      [`/gpus/${sharedGpu.uuid}`],
    ]) {
      await tab.open(address);
      assert.doesNotMatch(await page.content(), secret, address);
      if (table) assert.doesNotMatch((await tab.exported(tab.card(table))).text, secret, address);
    }
    const ownPod = own.find((each) => each.pod).pod;
    await shows((await tab.search(ownPod)).first(), ownPod);
    const heard = (await Promise.all(answers)).join("\n");
    assert.ok(heard.includes(ownPod));
    assert.equal(secret.exec(heard)?.[0], undefined);

    for (const name of ["physics", others.find((each) => each.pod).pod]) {
      await tab.search(name);
      await page.getByText(`Nothing matches “${name}”`).waitFor();
    }
    tab.expected.push(/status of 404/);
    for (const address of ["/projects/physics", "/pools/physics-lab", `/jobs/${others[0].id}`]) {
      await tab.open(address);
      await tab.titled("Not found");
    }
  });

  onOwnHub(
    "markup in a name stays text, and a formula is none in an export",
    async (tab) => {
      const { page, hub } = tab;
      const staysText = async (...texts) => {
        await shows(find(page, "main"), ...texts);
        assert.equal(await page.locator("body :is(img, u, script:not([src]))").count(), 0);
      };
      await eventually(async () => assert.equal((await hub.list("/workloads")).length, HOSTILE.length));
      await tab.signIn(await hub.token("--role", "admin", "--name", "<u>eve</u>"));

      await tab.open("/");
      await staysText(MARKUP);
      await shows(page.locator("body"), "<u>eve</u>");
      await follow(tab.card("Needs attention"), /fell off the bus/);
      await press(page, "Acknowledge");
      await fill(page, "Comment (optional)", `Seen ${MARKUP}`);
      await press(find(page, "dialog"), "Acknowledge");
      await staysText(`Seen ${MARKUP}`, /By .*<u>eve<\/u>/);
      await follow(tab.card("Affected jobs"), MARKUP);
      await tab.titled(MARKUP);
      await staysText("<u>lab");

      await shows((await tab.search("<img")).first(), MARKUP);
      await staysText();
      await tab.open("/nodes/default/gpu-01");
      await staysText(MARKUP, "<u>H100</u>", "<script>alert(2)</script>");
      await tab.exported(tab.card("GPUs"));

      await tab.open("/jobs");
      await staysText(MARKUP, "<script>alert(2)</script>", ...FORMULAS);
      const { rows } = await tab.exported(tab.card("Running now"));
      assert.deepEqual(
        rows.map((row) => row.name.replaceAll("'", "")).sort(),
        [MARKUP, "<script>alert(2)</script>", ...FORMULAS].sort(),
      );

      const pool = (await hub.list("/pools")).find((each) => each.total > 1);
      await tab.open(`/pools/${pool.name}`);
      await find(tab.main, "button", /<img src=x/).focus();
      await eventually(async () => assert.ok((await textOf(find(page, "tooltip"))).includes(MARKUP)));
      await follow(page, "Monitoring");
      await staysText(MARKUP, ...FORMULAS);
      await tab.exported(tab.card("Jobs and pods"));
    },
    new Exporter(HOSTILE),
  );
}
