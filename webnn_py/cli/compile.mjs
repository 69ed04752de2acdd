// Replaces each .py in a zip archive with its .pyc, using Pyodide's own compiler.
// Usage: PYTHONOPTIMIZE=LEVEL node compile.mjs PYODIDE_FOLDER ARCHIVE

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, archive] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(join(folder, "pyodide.mjs")));
const python = await loadPyodide({ indexURL: folder, env: { PYTHONHASHSEED: "0" } });

python.FS.writeFile("sources.zip", readFileSync(archive));
try {
  python.runPython(`
    import importlib.util, marshal, zipfile

    # The header's flags, date and size matter only when the source lies beside the bytecode.
    header = importlib.util.MAGIC_NUMBER + bytes(12)
    with zipfile.ZipFile("sources.zip") as sources, zipfile.ZipFile("compiled.zip", "w") as compiled:
        for name in sources.namelist():
            data = sources.read(name)
            if name.endswith(".py"):
                code = compile(data, name, "exec", dont_inherit=True, optimize=${Number(process.env.PYTHONOPTIMIZE)})
                name, data = name + "c", header + marshal.dumps(code)
            compiled.writestr(name, data)
  `);
} catch (error) {
  // Left uncaught, Node would print a megabyte of Pyodide's minified source with it.
  console.error(error.message);
  process.exit(1);
}
writeFileSync(archive, python.FS.readFile("compiled.zip"));
