// Connects the controls to the scene, and keeps the simulator and the drawing going side by side.

import { drawCurves, drawMap } from "./drawing.js";
import init, { Gpu, Scene, Simulator } from "./pkg/krylith_web.js";

const element = (id) => document.getElementById(id);
const nextFrame = () => new Promise(requestAnimationFrame);

function addMap(scene, title) {
  const figure = element("map").content.firstElementChild.cloneNode(true);
  figure.querySelector("figcaption").textContent = title;
  const canvas = figure.querySelector("canvas");
  canvas.onclick = ({ offsetX, offsetY }) =>
    scene.toggleWell(offsetX / canvas.clientWidth, offsetY / canvas.clientHeight, element("role").selectedIndex === 0);
  element("convergence").before(figure);
  return canvas;
}

function connectControls(scene, preconditioners) {
  element("preconditioner").append(...preconditioners.map((name) => new Option(name)));
  element("preconditioner").onchange = ({ target }) => scene.usePreconditioner(target.value);
  element("run").onclick = () => (scene.running = !scene.running);
  element("restart").onclick = () => scene.restart();
  element("controls").disabled = false;
}

function showProgress({ running, day, status, curves }) {
  const iterations = Math.max(5, ...curves.map((curve) => Math.ceil(curve.at(-1)[0])));
  drawCurves(element("convergence").querySelector("canvas"), curves, iterations);
  const texts = { day: day.toFixed(1), status, iterations, run: running ? "Cancel" : "Run" };
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
}

async function keepDrawing(scene, { width, height, maps }) {
  const canvases = maps.map((title) => addMap(scene, title));
  const drawMaps = ({ wells }) =>
    canvases.forEach((canvas, map) => drawMap(canvas, new ImageData(scene.pixels(map), width, height), wells));
  // Drawing shares the GPU with the solver, so each part is drawn only when it has changed.
  const parts = [
    { draw: drawMaps, inputs: ({ seed, day, wells }) => [seed, day, wells] },
    { draw: showProgress, inputs: ({ running, day, status, curves }) => [running, day, status, curves] },
  ];
  for (;;) {
    const snapshot = scene.snapshot();
    for (const part of parts) {
      const inputs = JSON.stringify(part.inputs(snapshot));
      if (inputs !== part.drawn) part.draw(snapshot);
      part.drawn = inputs;
    }
    await nextFrame();
  }
}

async function keepSolving(scene, simulator) {
  for (;;) {
    if (scene.running) await simulator.step();
    await nextFrame();
  }
}

async function openGpu() {
  if (!isSecureContext) throw new Error("Browsers offer WebGPU only to pages from HTTPS or localhost.");
  if (!navigator.gpu) throw new Error("This browser has no WebGPU.");
  return Gpu.open().catch((cause) => {
    throw new Error(`This browser's WebGPU gives no GPU, and may be switched off (${cause.message}).`);
  });
}

function explainCpu({ message }) {
  element("notice").textContent = `${message} The solver runs on the CPU instead.`;
  element("notice").hidden = false;
}

try {
  await init();
  const [scene, layout] = [new Scene(), Scene.layout()];
  const simulator = new Simulator(await openGpu().catch(explainCpu), scene);
  connectControls(scene, layout.preconditioners);
  await Promise.all([keepDrawing(scene, layout), keepSolving(scene, simulator)]);
} catch (error) {
  element("status").textContent = error.message;
}
