// Builds the page into the folder given, or into dist. The hub embeds the four files.
import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const MOST_GZIPPED_BYTES = 150_000;
const here = dirname(fileURLToPath(import.meta.url));
const out = process.argv[2] ? resolve(process.env.INIT_CWD ?? ".", process.argv[2]) : join(here, "dist");

mkdirSync(out, { recursive: true });
await build({
  absWorkingDir: here,
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/index.css", out: "app" },
  ],
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["es2022", "chrome111", "firefox115", "safari16.4"],
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) copyFileSync(join(here, "src", name), join(out, name));

const bytes = ["index.html", "app.js", "app.css", "icon.svg"]
  .map((name) => gzipSync(readFileSync(join(out, name))).length)
  .reduce((sum, size) => sum + size);
console.log(`The page takes ${bytes} bytes gzipped.`);
if (bytes > MOST_GZIPPED_BYTES) {
  console.error(`That is more than the ${MOST_GZIPPED_BYTES} allowed.`);
  process.exit(1);
}
