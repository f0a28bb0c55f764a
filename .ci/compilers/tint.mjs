// tint.mjs FILE...: makes a pipeline of each WGSL shader with Chromium's compiler, within WebGPU's default limits.
// Dawn's null back end stops short of machine code, over which SwiftShader takes minutes for large blocks.
import { readFileSync } from "node:fs";
import { create } from "webgpu";

const gpu = create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice();
let failed = false;
for (const path of process.argv.slice(2)) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code: readFileSync(path, "utf8") });
  device.createComputePipeline({ layout: "auto", compute: { module } });
  const error = await device.popErrorScope();
  const { messages } = await module.getCompilationInfo();
  for (const { message } of error ? [error] : messages) {
    console.log(`${path}: ${message}`);
    failed = true;
  }
}
// The device would keep the process alive.
process.exit(Number(failed));
