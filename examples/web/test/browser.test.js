// Runs the solver and the page in headless Chromium, whose shader compiler is stricter than naga.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { after, afterEach, before, describe, test } from "node:test";
import { chromium } from "playwright-core";
import sirv from "sirv";
import which from "which";

import { reduction, strongWell, well } from "./systems.js";

const TOLERANCE = 1e-8;
// A page on loopback, since about:blank has no WebGPU.
const BLANK = '<link rel="icon" href="data:,">';
// Neither HTTPS nor localhost. The test answers for it, so no request leaves the browser.
const INSECURE = "http://krylith.test";
const SMALL = [8, 6, 4];
// Blocks stop at 4, because SwiftShader needs gigabytes to compile the shaders for the largest.
const CASES = [
  { blockSize: 3, cells: [20, 16, 8], options: { preconditioner: "cpr" } },
  { blockSize: 3, options: { preconditioner: "cpr" }, wells: true },
  { blockSize: 3, options: { preconditioner: "cpr", method: "gmres" } },
  { blockSize: 3, options: { preconditioner: "dilu" } },
  { blockSize: 2, options: { preconditioner: "ilu0", ordering: "levels" }, wells: true },
  { blockSize: 2, options: { preconditioner: "chow-patel" } },
  { blockSize: 2, options: { preconditioner: "dilu", ordering: "colors" } },
  { blockSize: 1, options: { preconditioner: "cpr" } },
  { blockSize: 1, cells: [4, 3, 2], options: { preconditioner: "jacobi" } },
  { blockSize: 1, cells: [3, 2, 2], options: { preconditioner: "none", method: "gmres" } },
  { blockSize: 1, options: { preconditioner: "dilu" }, penalty: 1e9 },
  { blockSize: 4, options: { preconditioner: "ilu0" } },
];

const server = createServer(sirv("page", { dev: true }));
const complaints = [];
let browser, browserWithoutGpu;

before(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const executablePath = await which(process.env.CHROMIUM ?? "chromium");
  browser = await chromium.launch({ executablePath, args: ["--enable-unsafe-webgpu"] });
  browserWithoutGpu = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
});

after(async () => {
  await browser?.close();
  await browserWithoutGpu?.close();
  server.close();
});

async function open(path, { inBrowser = browser, origin = `http://127.0.0.1:${server.address().port}`, script } = {}) {
  const page = await inBrowser.newPage();
  if (script) await page.addInitScript(script);
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => {
    complaints.push(error.message);
    // A promise never settles after a panic, so whatever waits for one must be ended.
    page.close({ reason: complaints.join("\n") });
  });
  // The shader compiler's warnings arrive on the console.
  page.on("console", (message) => ["warning", "error"].includes(message.type()) && complaints.push(message.text()));
  await page.route("**/blank", (route) => route.fulfill({ contentType: "text/html", body: BLANK }));
  await page.route(`${INSECURE}/**`, (route) =>
    route.fulfill({ path: route.request().url().replace(INSECURE, "page") }),
  );
  await page.goto(`${origin}/${path}`);
  return page;
}

const expectNoComplaints = () => assert.deepEqual(complaints.splice(0), []);

describe("the solver", { timeout: 600_000 }, () => {
  let page;
  afterEach(expectNoComplaints);
  after(() => page.close());
  before(async () => {
    page = await open("blank");
    await page.evaluate(async () => {
      const { createShaderModule } = GPUDevice.prototype;
      window.compiled = [];
      GPUDevice.prototype.createShaderModule = function (descriptor) {
        compiled.push(descriptor.label);
        return createShaderModule.call(this, descriptor);
      };
      window.krylith = await import("/pkg/krylith_web.js");
      await krylith.default();
      window.gpu = await krylith.Gpu.open();
    });
  });

  // As JSON, which Playwright carries much faster than arrays.
  const generate = async (...args) =>
    JSON.parse(await page.evaluate((args) => JSON.stringify(krylith.generate(...args)), args));
  const solve = (problem) => page.evaluate((json) => solver.solve(JSON.parse(json)), JSON.stringify(problem));
  const newSolver = (options) =>
    page.evaluate((options) => void (window.solver = new krylith.Solver(gpu, options)), options);

  for (const { blockSize, cells = SMALL, options, wells, penalty } of CASES) {
    const name = `${Object.values(options).join(", ")}, ${cells.join("x")} blocks of ${blockSize}`;
    test(wells ? `${name}, with wells` : name, async () => {
      await newSolver({ backend: "gpu", precision: "single", tolerance: TOLERANCE, ...options });
      const problem = await generate(cells, blockSize, 0);
      if (wells) problem.wells = [well(problem.matrix, 3, 1), well(problem.matrix, 60, 5)];
      if (wells) problem.wells.push(strongWell(problem.matrix, 30));
      if (penalty) {
        // This row hides the others, so the method goes on with weighted rows.
        problem.rhs[0] = penalty * Math.hypot(...problem.rhs);
        problem.matrix.values[0] *= penalty;
      }
      const { x, report } = await solve(problem);
      assert.deepEqual(report, { ...report, ...options, backend: "gpu", fallbacks: [] });
      assert.ok(reduction(problem, x) <= 1.01 * TOLERANCE, `the true reduction is ${reduction(problem, x)}`);
    });
  }

  test("those cases compiled every shader that works without f64", async () => {
    const compiled = await page.evaluate(() => compiled);
    const files = readdirSync("../../shaders").filter((name) => name.endsWith(".wgsl"));
    const unused = files.map((name) => name.replace(".wgsl", "")).filter((name) => !compiled.includes(name));
    assert.deepEqual(unused, ["true_residual"]);
  });

  test("the CPU back end works without threads, and after bad input", async () => {
    await page.evaluate((tolerance) => void (window.solver = krylith.Solver.onCpu({ tolerance })), TOLERANCE);
    const problem = await generate([20, 16, 8], 3, 0);
    await assert.rejects(solve({ ...problem, rhs: [1] }), /the right-hand side has 1 entries/);
    assert.ok(reduction(problem, (await solve(problem)).x) <= 1.01 * TOLERANCE);
  });
});

test("the page floods, changes preconditioner, cancels and takes a well", { timeout: 600_000 }, async () => {
  const page = await open("");
  const status = (pattern) => page.locator("#status", { hasText: pattern }).waitFor();
  const exceeds = (id, least) =>
    page.waitForFunction(([id, least]) => Number(document.getElementById(id).textContent) > least, [id, least]);
  const map = page.locator(".map canvas").first();
  const picture = () => map.evaluate((canvas) => canvas.toDataURL());

  await exceeds("day", 0);
  await status(/^converged.*cpr.*single.*on WebGPU/);
  assert.ok(await page.locator("#notice").isHidden());

  // CPR needs fewer iterations than this and Jacobi needs far more, so the click falls inside a solve.
  await page.selectOption("#preconditioner", "jacobi");
  await exceeds("iterations", 12);
  await page.dispatchEvent("#run", "click");
  await status(/^cancelled.*jacobi/);

  const withoutWell = await picture();
  const { width, height } = await map.boundingBox();
  await map.click({ position: { x: 0.3 * width, y: 0.3 * height } });
  await page.evaluate(() => new Promise(requestAnimationFrame));
  assert.ok((await picture()) !== withoutWell, "the map shows no new well");
  expectNoComplaints();
});

describe("the page says what is missing, and floods on the CPU", { timeout: 600_000 }, () => {
  async function expectCpu(notice, how) {
    const page = await open("index.html", how);
    // One look, since each must wait for a whole time step of an unoptimised build.
    const text = await page.evaluate(async () => {
      const status = document.getElementById("status");
      while (/^(Opening|$)/.test(status.textContent)) await new Promise(requestAnimationFrame);
      document.getElementById("run").click();
      return document.body.innerText;
    });
    await page.close();
    assert.match(text, notice);
    assert.match(text, /^converged.*cpr.*CPU/im);
    assert.doesNotMatch(text, /Vulkan|driver/);
    // Chromium itself warns when it has no adapter to give.
    assert.deepEqual(complaints.splice(0).filter((text) => !text.includes("No available adapters")), []);
  }

  test("without WebGPU", () => expectCpu(/has no WebGPU.*CPU/, { script: () => delete Navigator.prototype.gpu }));
  test("without an adapter", () => expectCpu(/WebGPU gives no GPU.*CPU/, { inBrowser: browserWithoutGpu }));
  test("from plain HTTP", () => expectCpu(/HTTPS or localhost.*CPU/, { origin: INSECURE }));
});
