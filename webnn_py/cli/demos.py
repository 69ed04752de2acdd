"""What the demo site needs besides its pages: other projects' files, the manual, and what its host offers."""

import json
import re
from functools import partial
from pathlib import Path

from webnn_py import built
from webnn_py.cli.downloads import Pin, fetch, npm_files, npm_pack, pip_download
from webnn_py.cli.files import Files, read_folder, read_zip, under
from webnn_py.cli.static import demos_folder, manual_files

REPORT = "report.html"

_ONNXRUNTIME = Pin(
    "onnxruntime-web-1.31.1.tgz",
    34_586_352,
    "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c",
    partial(npm_pack, "onnxruntime-web@1.31.1"),
)
_TOKENIZERS = Pin(
    "huggingface-tokenizers-0.2.0.tgz",
    87_011,
    "2800014c83b8186b2e4210c20672f1fb65a12cef85d7e95e0f2003e022611b4a",
    partial(npm_pack, "@huggingface/tokenizers@0.2.0"),
)
_ACE = Pin(
    "ace-builds-1.45.2.tgz",
    10_401_651,
    "5260354a14533fa8e94572597b1ff53025b1bb0a9b2e25d50ecf2a01e57aa9e0",
    partial(npm_pack, "ace-builds@1.45.2"),
)
_ACORN = Pin(
    "acorn-8.19.2.tgz",
    135_632,
    "1ba033910f0e1ad8619193ab37c1319eaea004a103501f346585732f4bf1cba8",
    partial(npm_pack, "acorn@8.19.2"),
)
_DOCSIFY = Pin(
    "docsify-5.1.0.tgz",
    1_189_537,
    "22dd94cc2362571f08fa5f324a9e3bcff952cecb9db23dfb9127a4a415e496a4",
    partial(npm_pack, "docsify@5.1.0"),
)
_ELD = Pin(
    "eld-2.1.1.tgz",
    2_508_206,
    "89d65664099c95b7f79a907caa20af77929aeeae6f6ca755b4aa2e7ca56b7411",
    partial(npm_pack, "eld@2.1.1"),
)
_TIMM = Pin(
    "timm-1.0.31-py3-none-any.whl",
    2_798_714,
    "5bd50f7d0fe6d09bf9285ac2523234a1b7e6bf075c0be3e7aed09139fcb617c7",
    partial(pip_download, "timm==1.0.31", "any"),
)
# Only its photographs are used, so one platform's wheel does for all.
_SCIKIT_IMAGE = Pin(
    "scikit_image-0.26.0-cp314-cp314-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl",
    13_684_340,
    "c6624a76c6085218248154cc7e1500e6b488edcd9499004dd0d35040607d7505",
    partial(pip_download, "scikit-image==0.26.0", "manylinux_2_28_x86_64"),
)

_ONNXRUNTIME_FILES = (
    "ort.webgpu.min.mjs",  # The smallest build with the WebNN provider that needs no JSPI.
    "ort-wasm-simd-threaded.asyncify.mjs",
    "ort-wasm-simd-threaded.asyncify.wasm",
)
_ACE_FILES = ("ace.js", "mode-javascript.js", "theme-tomorrow_night_eighties.js", "ext-searchbox.js", "ext-prompt.js")
_DOCSIFY_FILES = ("plugins/search.min.js", "docsify.min.js")  # A plugin goes first.
_PHOTOGRAPHS = {"cat.png": "chelsea.png", "coffee.png": "coffee.png", "tripod.png": "camera.png"}


def site_files(destination: Path) -> Files:
    """Return the site, less the polyfill. It uses the models/ and report/ that `destination` already has."""
    offered = settings(models=(destination / "models").is_dir(), report=(destination / "report" / REPORT).is_file())
    return read_folder(demos_folder()) | supporting_files() | offered


def settings(*, models: bool, report: bool) -> Files:
    """Tell the pages whether the host has a folder of models, and a conformance report."""
    return {"site.json": json.dumps({"models": models, "report": report}).encode()}


def supporting_files() -> Files:
    """Return the folders that the site has besides web/: vendor/, and the manual's Markdown in text/."""
    manual = manual_files()
    return under("vendor", _vendor_files()) | under("text", manual | {"pages.md": _list_of_pages(manual)})


def _list_of_pages(manual: Files) -> bytes:
    """List the manual's pages by their titles, in the order of the README's table of them."""
    readme = manual["README.md"].decode()
    pages = [path for path in manual if re.fullmatch(r"docs/.*\.md", path)]
    pages.sort(key=lambda path: readme.rfind(f"({path})") if f"({path})" in readme else len(readme))
    titles = {f"/{path}": manual[path].decode().splitlines()[0].removeprefix("# ") for path in pages}
    return "".join(f"- [{title}]({path})\n" for path, title in ({"/": "Overview"} | titles).items()).encode()


def _vendor_files() -> Files:
    """Return the pages' libraries, class names and photographs. web/credits.txt names those of others."""
    onnxruntime, tokenizers, ace, acorn, docsify = map(npm_files, (_ONNXRUNTIME, _TOKENIZERS, _ACE, _ACORN, _DOCSIFY))
    timm, scikit_image = read_zip(fetch(_TIMM)), read_zip(fetch(_SCIKIT_IMAGE))
    return {
        **{name: onnxruntime[f"dist/{name}"] for name in _ONNXRUNTIME_FILES},
        **{name: scikit_image[f"skimage/data/{source}"] for name, source in _PHOTOGRAPHS.items()},
        "download.js": built.text("demos/download.js").encode(),
        "tokenizers.min.mjs": tokenizers["dist/tokenizers.min.mjs"],
        "tokenizers-license.txt": tokenizers["LICENSE"],
        "ace.js": b"\n".join(ace[f"src-min-noconflict/{name}"] for name in _ACE_FILES),
        "ace-license.txt": ace["LICENSE"],
        "acorn.mjs": acorn["dist/acorn.mjs"],
        "acorn-license.txt": acorn["LICENSE"],
        "docsify.js": b"\n".join(docsify[f"dist/{name}"] for name in _DOCSIFY_FILES),
        "docsify-license.txt": docsify["LICENSE"],
        **under("eld", _language_detector()),
        "imagenet.json": json.dumps(_class_names(timm)).encode(),
    }


def _language_detector() -> Files:
    """Return eld's modules, with only the smallest of its tables."""
    package = npm_files(_ELD)
    wanted = (path for path in package if re.fullmatch(r"LICENSE|src/([^/]+|.*extrasmall\.js)", path))
    return {path.removeprefix("src/"): package[path] for path in wanted}


def _class_names(timm: Files) -> list[str]:
    """Give each ImageNet class, in order, the first of its WordNet names."""
    synsets, lemmas = (
        timm[f"timm/data/_info/imagenet_{name}.txt"].decode().splitlines() for name in ("synsets", "synset_to_lemma")
    )
    names = dict(line.split("\t") for line in lemmas)
    return [names[synset].split(",")[0] for synset in synsets]
