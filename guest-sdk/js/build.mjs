// Bundles a project and makes its component. `stipend build` runs this in the project's folder:
//     node build.mjs TOOLS MAIN COMPONENT

import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { isBuiltin, SourceMap } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { toSource } from "./runtime/origins.mjs";

const [toolsFolder = "", main = "", componentPath = ""] = process.argv.slice(2);
const sdk = dirname(fileURLToPath(import.meta.url));
const wit = join(sdk, "../wit");

/** @type {typeof import("./tools/index.mjs")} */
const tools = await import(pathToFileURL(join(toolsFolder, "index.mjs")).href);

try {
  await writeBindings();
  await writeFile(componentPath, await componentize(await bundle()));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}

async function writeBindings() {
  const files = await tools.types(wit, { name: "guest", worldName: "guest", guest: true });
  for (const [name, bytes] of Object.entries(files)) {
    const path = join(sdk, "../bindings", name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, bytes);
  }
}

async function bundle() {
  const entry = `
    import "./runtime/environment";
    import "./runtime/fetch";
    import { handlerOf } from "./runtime/handler";
    import task from ${JSON.stringify(`../../${main}`)};
    export const handler = handlerOf(task);`;
  const { outputFiles } = await tools
    .bundle({
      stdin: { contents: entry, resolveDir: sdk, sourcefile: "entry.js" },
      alias: { stipend: join(sdk, "index.ts") },
      external: ["stipend:*", "wasi:*"],
      loader: { ".md": "text" },
      bundle: true,
      format: "esm",
      platform: "browser",
      conditions: ["worker", "module"],
      target: "es2022",
      outfile: "bundle.js",
      sourcemap: "external",
      sourcesContent: false,
      write: false,
      logLevel: "silent",
    })
    .catch((failure) => {
      throw failure.errors ? new Error([...new Set(failure.errors.map(explain))].join("\n")) : failure;
    });
  const [map = "", code = ""] = [".map", ".js"].map((end) => outputFiles.find(({ path }) => path.endsWith(end))?.text);
  return { code, origins: originsOf(code, new SourceMap(JSON.parse(map))) };
}

/** @param {{text: string, location: {file: string, line: number} | null}} message */
function explain({ text, location }) {
  const place = location ? `${location.file}:${location.line}: ` : "";
  const packageName = location?.file.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1];
  const culprit = packageName ? `the package \`${packageName}\`` : "the task";
  const missing = text.match(/^Could not resolve "(.*)"$/)?.[1] ?? "";
  if (isBuiltin(missing)) {
    return `${place}${culprit} needs Node's \`${missing}\`, but a task has only web APIs: use code made for browsers`;
  }
  if (/\.node"/.test(text)) {
    return `${place}${culprit} needs native code, which cannot run in a task: use a package of pure JavaScript`;
  }
  if (/^[@\w]/.test(missing)) {
    return `${place}cannot find \`${missing}\`: add it to \`dependencies\` in package.json`;
  }
  if (/^No matching export .* "default"$/.test(text) && location?.file.endsWith("entry.js")) {
    return `${main} must export the task function as its default: \`export default function (input) { … }\``;
  }
  return place + text;
}

/**
 * Lines are enough, since the bundle is not minified, and an attempt then has no map to decode.
 *
 * @param {string} code
 * @param {SourceMap} map
 * @returns {import("./runtime/origins.mjs").Origins}
 */
function originsOf(code, map) {
  const paths = map.payload.sources;
  const entries = code.split("\n").map((text, line) => map.findEntry(line, Math.max(text.search(/\S/), 0)));
  return {
    paths,
    files: entries.map((entry) => ("originalSource" in entry ? paths.indexOf(entry.originalSource) : -1)),
    lines: entries.map((entry) => ("originalLine" in entry ? entry.originalLine + 1 : 0)),
  };
}

/** @param {Awaited<ReturnType<typeof bundle>>} bundled */
async function componentize({ code, origins }) {
  // The engine can read the bundle's whole folder, and cannot take a path with a space in it.
  const folder = await mkdtemp(join(tmpdir(), "stipend-"));
  try {
    const sourcePath = join(folder, "bundle.js");
    await writeFile(sourcePath, `${code}\nvar STIPEND_ORIGINS = ${JSON.stringify(JSON.stringify(origins))};\n`);
    // Part of ComponentizeJS is itself a component, which needs the file system to read the WIT.
    // @ts-expect-error: the package declares only its browser variant.
    tools.addPreopen("/", "/");
    const options = { sourcePath, witPath: wit, worldName: "guest" };
    return (await tools.componentize({ ...options, disableFeatures: ["fetch-event"] })).component;
  } catch (error) {
    throw error instanceof Error
      ? new Error(toSource(error.message.replace(/^Failed to initialize.*\n/, ""), origins))
      : error;
  } finally {
    await rm(folder, { recursive: true });
  }
}
