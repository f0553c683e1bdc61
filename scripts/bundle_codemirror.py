"""Rebuild the editor's copy of CodeMirror, and its licence. Only this script needs Node."""

import json
import subprocess
import tempfile
from pathlib import Path

STATIC = Path(__file__).resolve().parent.parent / "workbench/explorer/widgets/static"
BUNDLER = "esbuild@0.28.2"
VERSIONS = {
    "@codemirror/commands": "6.11.2",
    "@codemirror/language": "6.13.1",
    "@codemirror/legacy-modes": "6.5.5",
    "@codemirror/search": "6.7.3",
    "@codemirror/state": "6.7.6",
    "@codemirror/view": "6.44.5",
    "@lezer/highlight": "1.2.5",
}
# What editor.js finds in the variable CodeMirror.
EXPORTS = {
    "@codemirror/commands": "defaultKeymap history historyKeymap indentWithTab",
    "@codemirror/language": "StreamLanguage bracketMatching indentOnInput indentUnit"
    " syntaxHighlighting",
    "@codemirror/legacy-modes/mode/clike": "clike",
    "@codemirror/search": "highlightSelectionMatches searchKeymap",
    "@codemirror/state": "Annotation Compartment EditorState RangeSet StateEffect StateField",
    "@codemirror/view": "Decoration EditorView GutterMarker drawSelection gutter keymap"
    " lineNumbers",
    "@lezer/highlight": "classHighlighter",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        packages = [f"{package}@{version}" for package, version in VERSIONS.items()]
        subprocess.run(["npm", "install", "--prefix", folder, BUNDLER, *packages], check=True)
        lines = (
            f'export {{{", ".join(names.split())}}} from "{module}";'
            for module, names in EXPORTS.items()
        )
        (folder / "entry.js").write_text("\n".join(lines))
        banner = "/* CodeMirror, from scripts/bundle_codemirror.py. See codemirror.LICENSE. */"
        flags = ["--bundle", "--minify", "--global-name=CodeMirror", "--metafile=made.json"]
        flags += [f"--banner:js={banner}", f"--outfile={STATIC / 'codemirror.js'}"]
        subprocess.run(["node_modules/.bin/esbuild", "entry.js", *flags], cwd=folder, check=True)
        (STATIC / "codemirror.LICENSE").write_text(_licences(folder))


def _licences(folder: Path) -> str:
    """Of each package that went into the bundle."""
    inputs = json.loads((folder / "made.json").read_text())["inputs"]
    homes = {
        next(each for each in (folder / name).parents if (each / "package.json").exists())
        for name in inputs
    }
    by_text: dict[str, list[str]] = {}
    for home in sorted(homes - {folder}):
        package = json.loads((home / "package.json").read_text())
        text = (home / "LICENSE").read_text().strip()
        by_text.setdefault(text, []).append(f"{package['name']} {package['version']}")
    return "\n\n".join("\n".join([*names, "", text, ""]) for text, names in by_text.items())


if __name__ == "__main__":
    main()
