// Compiles the crate to page/pkg. With --release it is optimised.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

const run = (program, ...args) => execFileSync(program, args, { stdio: "inherit" });
const release = process.argv.includes("--release");
const target = "wasm32-unknown-unknown";

// The tool reads only what the same version of the crate wrote. Cargo skips it once it is there.
const [, version] = readFileSync("../viewer/Cargo.lock", "utf8").match(/name = "wasm-bindgen"\s+version = "(.+)"/);
run("cargo", "install", `wasm-bindgen-cli@${version}`, "--bin=wasm-bindgen", "--locked", "--debug",
  "--config=profile.dev.debug=false", "--root=target/tools");

run("cargo", "build", `--target=${target}`, "--target-dir=target", `--profile=${release ? "release" : "dev"}`);
run("target/tools/bin/wasm-bindgen", "--target=web", "--no-typescript", "--out-dir=page/pkg",
  `target/${target}/${release ? "release" : "debug"}/krylith_web.wasm`);
