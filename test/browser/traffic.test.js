// The pages of services and models, which count all traffic though nothing is kept.

import assert from "node:assert/strict";
import test from "node:test";
import { HOSTILE, otlp, traceId } from "./fixtures.js";
import { eventually, file, instance, PHONE, photograph, press, shows, tabThrough, visit } from "./harness.js";

const REQUESTS = 200;

/** The retriever's second version makes five queries for one. Every tenth answer is cut, and every twentieth request fails. */
function question(n) {
  const [trace, released] = [traceId(0x2000 + n), n >= REQUESTS / 2];
  const model = {
    kind: "client",
    "gen_ai.request.model": "loom",
    "gen_ai.response.model": n % 4 ? "loom-7b" : "loom-70b",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.output_tokens": n % 10 === 1 ? 64 : 50,
    "gen_ai.request.max_tokens": 64,
  };
  const queries = Array.from({ length: released ? 5 : 1 }, (_, q) => [
    10 + q,
    3,
    "retriever",
    "SELECT",
    2,
    3,
    { kind: "client" },
  ]);
  return (
    otlp(trace, [
      [1, 0, "gateway", "POST /ask", 0, 600, { kind: "server", failed: n % 20 === 0 }],
      [2, 1, "gateway", "chat", 90, 590, model],
    ]) +
    otlp(
      trace,
      [[3, 1, "retriever", "POST /search", 1, 50, { kind: "server" }], ...queries],
      released ? "1.1.0" : "1.0.0",
    )
  );
}

const questions = (from, to) => Array.from({ length: to - from }, (_, n) => question(from + n)).join("");
const live = await instance({ gpu: { wait: "0s" }, sampling: undefined });
const api = async (path) => (await fetch(`${live.url}/api/${path}`)).json();

test("the first page is not green until spans arrive, and then shows the traffic", async (t) => {
  const page = await visit(t, `${live.url}/`);
  await shows(page, ".traffic", "No span has been counted");
  await shows(page, "h1.plain", "No open incident");
  await photograph(page, "home-silent");
  live.publish(file("before", questions(0, REQUESTS / 2)));
  await shows(page, ".traffic", /2 services served .* and 2\.5% failed/);
  await shows(page, "h1.good", "No open incident");
  await photograph(page, "home-traffic");

  live.publish(file("after", questions(REQUESTS / 2, REQUESTS) + otlp(traceId(9), [[1, 0, HOSTILE, "job", 0, 5]])));
  await eventually(async () => assert.equal((await api("services")).services.length, 3));
});

test("the services are listed, and one's page compares its last two versions", async (t) => {
  const page = await visit(t, `${live.url}/services`);
  await shows(page, ".virtual-row", /gateway2\.1\.0200.*5%(59|60)\d ms/);
  await shows(page, ".virtual-row", HOSTILE);
  await shows(page, ".footnote", "estimates");
  await photograph(page, "services");
  assert.deepEqual(await tabThrough(page), []);

  await page.getByRole("button", { name: "Entrypoints" }).click();
  await page.getByRole("searchbox").fill("search");
  await page.getByLabel("Time").selectOption("168h");
  await page.reload();
  await shows(page, ".virtual-row", /POST \/searchretriever200/);
  assert.equal(await page.locator(".virtual-row").count(), 1);
  await page.locator(".virtual").focus();
  await press(page, "ArrowDown", "Enter");

  await shows(page, "h2", "Version 1.1.0 against 1.0.0");
  await shows(page, ".virtual-row", "Calls a request15Higher");
  assert.equal(await page.locator(".virtual-row .badge").count(), 1);
  assert.equal(await page.getByLabel("Time").inputValue(), "168h");
  await photograph(page, "service");
  assert.deepEqual(await tabThrough(page), []);
});

test("a period or a service that has no figures says so", async (t) => {
  const page = await visit(t, `${live.url}/services#until=2001-01-01T00:00:00Z`);
  page.expected = /400/;
  await shows(page, ".empty", "No requests in this period");
  await page.goto(`${live.url}/services#service=nobody`);
  await shows(page, ".empty", "No span of this service");
  await page.goto(`${live.url}/models#since=noon`);
  await shows(page, ".empty", /cannot be shown.*since is "noon"/);
});

test("a period that began on another day gives the date of its end too", async (t) => {
  const page = await visit(t, `${live.url}/services#service=nobody&since=7d`);
  await shows(page, ".title .note", /^\d{4}-\d\d-\d\d [\d:]{8} to \d{4}-\d\d-\d\d [\d:]{8}$/);
});

test("each served model has its tokens, also after a restart", async (t) => {
  await live.stop();
  await live.start();
  const page = await visit(t, `${live.url}/models`);
  await shows(page, ".virtual-row", /loom-7bgateway150150,0001,000 a call7,780.*13%/);
  await shows(page, ".virtual-row", /loom-70bgateway5050,000/);
  await photograph(page, "models");
  await page.getByRole("button", { name: "By service" }).click();
  await shows(page, ".virtual-row", "called by gateway");
});

test("the pages of traffic fit a phone", async (t) => {
  for (const [name, path] of [
    ["services", "services"],
    ["service", "services#service=retriever"],
    ["models", "models"],
  ]) {
    const page = await visit(t, `${live.url}/${path}`, PHONE);
    await shows(page, ".virtual-row", "ms");
    const outside = await page
      .locator("main *")
      .evaluateAll((all) => all.filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.className));
    assert.deepEqual(outside, [], name);
    await photograph(page, `phone-${name}`);
  }
});
