// Biome on the page and its browser tests, and tsc on the page. Further arguments go to Biome, such as --write.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const folders = [".", "../tests/browser", "../bench/page.mjs"].filter((folder) => existsSync(folder));
const run = (program, ...rest) => spawnSync(program, rest, { stdio: "inherit" }).status === 0;
const passed = [
  run("biome", "check", "--error-on-warnings", "--config-path=biome.json", ...process.argv.slice(2), ...folders),
  run("tsc"),
];
process.exit(passed.every(Boolean) ? 0 : 1);
