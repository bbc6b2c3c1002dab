// The Chromium on the PATH, driven with the packages that the build installs in web/.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

export const require = createRequire(new URL("../../web/package.json", import.meta.url));

export function launch() {
  const folders = process.env.PATH.split(delimiter);
  const executablePath = folders.map((folder) => join(folder, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("There is no chromium on the PATH. ./dev test installs it.");
  // Chromium's own services resolve no name, so nothing leaves loopback.
  const args = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return require("playwright-core").chromium.launch({ executablePath, args });
}
