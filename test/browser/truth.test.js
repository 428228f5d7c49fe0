// A page shows the state that its address names, or says that it cannot, and its words do not mislead.

import assert from "node:assert/strict";
import test from "node:test";
import { chat, IDS, incident, lines, otlp, retriedCall, samples, twoFaults } from "./fixtures.js";
import {
  assemble,
  eventually,
  file,
  instance,
  offlinePage,
  openView,
  PHONE,
  photograph,
  press,
  shows,
  spanloom,
  visit,
} from "./harness.js";

const spans = file("spans", chat() + retriedCall() + twoFaults());
const packets = assemble(spans, `--gpu=${file("samples", samples())}`);
const packetOf = (id) =>
  packets
    .split("\n")
    .filter(Boolean)
    .map(JSON.parse)
    .find((packet) => packet.id === id);
const offline = offlinePage("truth", packets);

const live = await instance({
  gpu: { wait: "0s" },
  window: { settle: "1s", patience: "1s", hold: "7m" },
  sampling: { policies: [{ name: "errors", type: "status_code", status_code: { status_codes: ["ERROR"] } }] },
});
live.publish(spans, file("healthy", otlp(IDS.late, [[1, 0, "cron", "nightly export", 0, 50]])));
await eventually(async () => assert.equal((await (await fetch(`${live.url}/api/flows`)).json()).held, 3));

const HEALTHY = { reading: false, progress: 1 };
const hash = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));

/** Opens a live page whose incidents the test decides. It returns them, to be changed. */
async function visitWith(t, path, incidents, options) {
  const page = await visit(t, `${live.url}/healthz`, options);
  const server = { incidents, status: HEALTHY, proxy: false };
  await page.route("**/api/**", (route) => {
    if (server.proxy)
      return route.fulfill({ status: 502, contentType: "text/html", body: "<html><h1>Bad Gateway</h1></html>" });
    const [, kind, id] = /api\/(\w+)\/?(\w*)/.exec(route.request().url());
    if (kind !== "incidents") return route.continue();
    const open = server.incidents.filter(({ state }) => state === "open").length;
    const list = { incidents: server.incidents, open, matched: server.incidents.length, status: server.status };
    const json = id ? server.incidents.find((it) => it.id === id) : list;
    const headers = { "Content-Type": "text/plain", "X-Content-Type-Options": "nosniff" };
    return route.fulfill(json ? { json } : { status: 404, headers, body: "No incident has this id." });
  });
  await page.goto(live.url + path);
  page.expected = /status of (404|502)|favicon/;
  return { page, server };
}

test("Flows leads to all flows, whatever was searched for before", async (t) => {
  const page = await visit(t, `${live.url}/flows`);
  const toFlows = () => page.locator(".top").getByRole("link", { name: "Flows" }).click();
  await page.getByRole("link", { name: "POST /chat" }).click();
  await toFlows();
  await page.getByRole("searchbox").fill("answer");
  await shows(page, ".tally", "1 flow of 3");
  await page.getByRole("link", { name: "POST /answer" }).click();
  await shows(page, "h1", "POST /answer");
  await toFlows();
  await shows(page, ".tally", /^3 flows/);

  await page.goto(`${live.url}/flows#cause=0123456789abcdef&gap=limit`);
  await shows(page, ".tally", "0 flows of 3");
  await page.getByRole("link", { name: "Show all flows" }).click();
  await shows(page, ".tally", /^3 flows/);
});

test("an incident's page says when Kafka or the incident is gone, and takes it back", async (t) => {
  const it = incident();
  const { page, server } = await visitWith(t, `/incidents/${it.id}`, [it]);
  await shows(page, "h1", "reranker fails");
  server.status = { ...HEALTHY, trouble: "Kafka has not answered for 9 s" };
  await shows(page, ".trouble", "Kafka has not answered");
  server.status = HEALTHY;
  await page.locator(".trouble p").waitFor({ state: "detached" });

  server.incidents = [];
  await shows(page, ".remark", /no longer on the topic.*how it stood at/);
  server.incidents = [it];
  await page.locator(".remark").waitFor({ state: "detached" });

  server.status = { ...HEALTHY, trouble: "Kafka has not answered for 9 s" };
  await shows(page, ".trouble", "Kafka has not answered");
  await page.locator(".top").getByRole("link", { name: "Flows" }).click(); // which reads another topic
  await page.locator(".trouble p").waitFor({ state: "detached" });
});

test("the first page is not green while a proxy answers for the server", async (t) => {
  const { page, server } = await visitWith(t, "/", []);
  await shows(page, "h1", "No open incident");
  server.proxy = true;
  await shows(page, "h1.doubt", "Not known whether an incident is open");
  await shows(page, ".trouble", "HTTP 502");
  assert.doesNotMatch(await page.locator("body").innerText(), /html|Bad Gateway/);
  await photograph(page, "home-down");
  server.proxy = false;
  await shows(page, "h1", "No open incident");
  await page.locator(".trouble p").waitFor({ state: "detached" });
});

test("an incident closes while its summary is selected, and the selection stays", async (t) => {
  const it = incident();
  const { page, server } = await visitWith(t, `/incidents/${it.id}`, [it]);
  await page.locator(".lede b").first().selectText();
  const selected = await page.evaluate(() => String(getSelection()));
  server.incidents = [{ ...it, revision: 2, state: "closed", resolution: "recovered", ended_at: it.updated_at }];
  await shows(page, ".badge", "Recovered");
  assert.equal(await page.evaluate(() => String(getSelection())), selected);
});

test("figures say how old they are, and the plot leaves time without data empty", async (t) => {
  const it = incident();
  const page = await visit(t, `${offlinePage("gap", lines([it]))}#incident=${it.id}`, { timezoneId: "UTC" });
  await shows(page, ".as-of", /Figures as of .*12:23:00/);
  await shows(page, ".figures", /0% → 100%.*Failed for their user70/);
  const { x, y, width, height } = await page.locator(".field").boundingBox();
  for (const [share, reading] of [
    [0.45, /: 100%$/],
    [0.7, /: no data$/],
    [0.82, /: 100%$/],
    [0.97, /: no data$/],
  ]) {
    await page.mouse.move(x + width * share, y + height / 2);
    await shows(page, ".trend .note", reading);
  }
  assert.equal((await page.locator(".plot .line").getAttribute("d")).match(/M/g).length, 2);
});

test("zoom, modes and order are in the address", async (t) => {
  const page = await visit(t, `${offline}#flow=${IDS.chat}&view=waterfall`);
  const survives = async (read) => {
    const before = await read();
    await page.reload();
    await eventually(async () => assert.deepEqual(await read(), before));
  };
  await page.getByLabel("Zoom in").click();
  assert.ok(hash(page).zoom);
  await survives(() => page.locator(".tick").allTextContents());

  await openView(page, "Graph");
  await page.getByLabel("Zoom out").click();
  await survives(() => page.locator(".graph-canvas").evaluate(({ style }) => Number(style.zoom).toFixed(2)));
  await page.getByRole("button", { name: "Data" }).click();
  await page.reload();
  await shows(page, '[aria-pressed="true"]', "Data");

  await openView(page, "Span costs");
  await page.getByRole("button", { name: "By name" }).click();
  await page.getByRole("button", { name: "Calls" }).click();
  await page.reload();
  await shows(page, ".virtual-row:first-child", /rerank.*client2/);
});

test("a flow says what its address names and it does not have", async (t) => {
  const page = await visit(t, `${offline}#flow=${IDS.chat}&view=waterfall&blame=0123456789abcdef`);
  await shows(page, ".remark", "No finding of this flow has the cause");
  assert.ok(await page.locator(".inspector").isHidden());
  await page.goto(`${offline}#flow=${IDS.chat}&view=pie&span=none`);
  await shows(page, ".remark", "no view called pie");
  await shows(page, ".remark", "does not have the span");
});

test("a closed incident gives its end, in one time zone, under a title of its own", async (t) => {
  const ended_at = "2026-03-01T12:22:10Z";
  const summary = "From 12:19:37 to 12:22:10 UTC, `GET /at/12:19:37` failed; reranker went from 1 to 2 at 12:19:11.";
  const closed = incident({ id: "00000000000000c2", state: "closed", resolution: "recovered", ended_at, summary });
  const address = offlinePage("zones", lines([closed, incident()]));
  const page = await visit(t, `${address}#incident=${closed.id}`, { timezoneId: "Asia/Kolkata" });
  await shows(page, ".links", /Recoveredended .*17:52:10, 2 min after it began at .*17:49:37/);
  await shows(page, ".lede", /^From .*17:49:37 to .*17:52:10, GET \/at\/12:19:37 failed; .* at .*17:49:11\.$/);
  await shows(page, ".properties", "UTC+5:30");
  assert.match(await page.title(), /^Recovered: reranker failed with HTTP 503/);
  await page.goto(`${address}#incident=${incident().id}`);
  await eventually(async () => assert.match(await page.title(), /^reranker fails with HTTP 503/));
});

test("an example is described by its incident's fault, and is found by it", async (t) => {
  const failures = packetOf(IDS.twoFaults).findings.filter(({ code }) => code === "error_origin");
  const [other, own] = failures;
  const [suspect] = incident().suspects;
  const it = incident({ examples: [IDS.twoFaults], suspects: [{ ...suspect, ...own.cause }] });
  const { page } = await visitWith(t, `/incidents/${it.id}`, [it]);
  await shows(page, ".example", own.cause.operation);
  assert.ok(!(await page.locator(".example").textContent()).includes(other.cause.operation));
  await page.locator(".example").click();
  await shows(page, '.span-row[aria-selected="true"]', own.cause.operation);
  await page.goBack();
  await page.getByRole("link", { name: "1 flow" }).click();
  await shows(page, ".tally", "1 flow of 3");
});

test("a flow that was kept for a failure is counted under it, though a retry made it good", async (t) => {
  assert.notEqual(packetOf(IDS.retried).findings[0].code, "error_origin");
  const page = await visit(t, `${live.url}/`);
  await shows(page, ".cause", /Error origin.*POST \/rerank.*HTTP 503/);
  assert.equal(await page.locator(".cause:not(.bad)").count(), 0);
});

test("a throttle after the request is not drawn as its own", async (t) => {
  const packet = packetOf(IDS.chat);
  const [device] = packet.gpu.devices;
  device.series = [
    { time_ns: -4e9, utilization: 0.5 },
    { time_ns: 8.42e9, utilization: 0.5, throttle: ["hw_thermal"] },
  ];
  const page = await visit(t, `${offlinePage("throttle", lines([packet]))}#flow=${IDS.chat}&view=waterfall`);
  await shows(page, ".gpu-strip", "Utilisation");
  assert.equal(await page.locator(".throttled").count(), 0);
  await openView(page, "GPU");
  await shows(page, ".lane", "Throttled afterwards");
});

test("throttling that was not measured is not shown as none", async (t) => {
  const withSamples = (name, change) => {
    const changed = samples().trim().split("\n").map(JSON.parse).map(change);
    const packet = assemble(file("chat", chat()), `--gpu=${file(`${name}-samples`, lines(changed))}`);
    return visit(t, `${offlinePage(name, packet)}#flow=${IDS.chat}&view=waterfall`);
  };
  const blind = await withSamples("blind", (sample) => ({ ...sample, throttle: undefined }));
  await shows(blind, ".gpu-strip", /Throttlingnot measured$/);
  await openView(blind, "GPU");
  await shows(blind, ".virtual-row", /generate.*throttling not measured/);
  await photograph(blind, "gpu-not-measured");

  const counted = await withSamples("counted", (s, n) => ({ ...s, throttle: undefined, thermal_throttle_total: n }));
  await shows(counted, ".gpu-strip", /Throttledthermal_violation$/);

  const calm = await withSamples("calm", (sample) => ({ ...sample, throttle: [] }));
  await openView(calm, "GPU");
  await shows(calm, ".virtual-row", "generate");
  assert.doesNotMatch(await calm.locator("main").innerText(), /throttl/i);
});

test("an open incident's latest figure is not passed off as its whole", async (t) => {
  const open = incident();
  const closed = incident({ id: "00000000000000c2", state: "closed", ended_at: open.updated_at });
  const address = offlinePage("lately", lines([open, closed]));
  await shows(await visit(t, `${address}#incident=${open.id}`), ".figures", "Requests that fail, lately0% → 100%");
  await shows(await visit(t, `${address}#incident=${closed.id}`), ".figures", "Requests that fail0% → 60%");
});

test("the first page is not green while the traffic is not known", async (t) => {
  const { page } = await visitWith(t, "/", []);
  await shows(page, "h1.good", "No open incident");
  const headers = { "Content-Type": "text/plain", "X-Content-Type-Options": "nosniff" };
  await page.route("**/api/services*", (route) =>
    route.fulfill({ status: 404, headers, body: "Traffic is not counted." }),
  );
  await shows(page, ".traffic", "The traffic is not known");
  await shows(page, "h1.plain", "No open incident");
});

for (const [mode, list] of [
  ["offline", `${offline}#list`],
  ["live", `${live.url}/flows`],
]) {
  test(`${mode}: search finds versions, models, tools and flags, and Until includes its second`, async (t) => {
    const page = await visit(t, list, { timezoneId: "UTC" });
    const finds = (names) =>
      eventually(async () => assert.deepEqual(await page.locator(".table a").allTextContents(), names));
    await shows(page, ".tally", /^3 flows/);
    const versions = await page.getByLabel("Version").locator("option").allTextContents();
    assert.ok(versions.includes("bge-small") && !versions.includes("bge-small@bge-small"), String(versions));
    for (const text of ["7.7.1", "bge-small", "get_weather", "rerank-algo=v2"]) {
      await page.getByRole("searchbox").fill("no such thing");
      await finds([]);
      await page.getByRole("searchbox").fill(text);
      await finds(["POST /answer"]);
    }
    const second = packetOf(IDS.retried).provenance.timestamp.slice(0, 19).replace(/:00$/, "");
    await page.getByLabel("Time").selectOption("between");
    await page.getByLabel("Until").fill("2001-01-01T00:00");
    await finds([]);
    await page.getByLabel("Until").fill(second);
    await finds(["POST /answer"]);
  });
}

test("a trace id is found from any page and past any filter", async (t) => {
  for (const path of ["/", "/flows#service=gateway&until=2001-01-01T00:00:00Z", `/flows/${IDS.chat}`, "/incidents/1"]) {
    const page = await visit(t, live.url + path);
    page.expected = /404/;
    await page.locator("main > *").first().waitFor({ state: "attached" });
    await page.getByRole("searchbox").fill(IDS.retried);
    await shows(page, ".virtual-row", "POST /answer");
    assert.deepEqual(hash(page), { q: IDS.retried });
  }
});

test("the id of a dropped request leads to a command that publishes it", async (t) => {
  const page = await visit(t, `${live.url}/flows#q=${IDS.late}`);
  await shows(page, ".empty", /may still be held.* 7 min after its last span/);
  await photograph(page, "recall");
  await page.getByRole("button", { name: "Copy" }).click();
  const [program, ...args] = (await page.evaluate(() => String(getSelection()))).split(" ");
  assert.equal(program, "spanloom");
  spanloom(...args);
  await shows(page, ".virtual-row", "nightly export");
});

test("PageDown scrolls an incident that was just opened", async (t) => {
  const address = offlinePage("long", lines([incident()]));
  const page = await visit(t, address, { viewport: { width: 900, height: 400 } });
  for (const open of [() => page.locator(".incident .cover").click(), () => page.reload()]) {
    await open();
    await shows(page, "h1", "reranker fails");
    await press(page, "PageDown");
    await page.waitForFunction(() => document.querySelector("main").scrollTop > 100);
  }
});

test("long labels of releases stay off the plot", async (t) => {
  const [change] = incident().changes;
  const it = incident({ changes: [change, { ...change, to: `sha256-${"0123456789abcdef".repeat(8)}` }] });
  const page = await visit(t, `${offlinePage("labels", lines([it]))}#incident=${it.id}`, PHONE);
  const field = await page.locator(".field").boundingBox();
  for (const label of await page.locator(".release span").all()) {
    const { x, y, width, height } = await label.boundingBox();
    assert.ok(y + height <= field.y + 1 && x >= field.x - 2 && x + width <= field.x + field.width + 2);
  }
  await photograph(page, "phone-labels");
});

test("a table keeps its figures in sight when a phone is turned upright", async (t) => {
  const page = await visit(t, `${offline}#flow=${IDS.chat}&view=gpu`, { viewport: { width: 780, height: 390 } });
  await shows(page, ".virtual-row", "generate");
  await page.setViewportSize(PHONE.viewport);
  const remarks = page.getByRole("gridcell").filter({ hasText: "hw_thermal" });
  await eventually(async () => assert.ok(await remarks.evaluate((e) => e.getBoundingClientRect().right <= innerWidth)));
});

test("on a phone every tab and figure is in sight, and controls fit a finger", async (t) => {
  const page = await visit(t, `${offline}#flow=${IDS.chat}`, PHONE);
  const hidden = (selector) =>
    page
      .locator(selector)
      .evaluateAll((all) => all.filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.textContent));
  for (const view of ["Waterfall", "Graph", "Span costs", "GPU"]) {
    await openView(page, view);
    assert.deepEqual(await hidden("[role=tab], [role=gridcell], [role=columnheader]"), [], view);
    const heights = await page
      .locator(".button, input, select, [role=tab], .top nav a")
      .evaluateAll((all) => all.filter((e) => e.checkVisibility()).map((e) => e.offsetHeight));
    assert.ok(Math.min(...heights) >= 44, view);
    await photograph(page, `phone-${view}`);
  }
});
