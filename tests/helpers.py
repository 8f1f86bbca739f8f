import json
import math
import random
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq

from pipelines.quickstart import EXAMPLES
from pipelines.sample_wiki import dump_xml

REPOSITORY = Path(__file__).parent.parent
SHARED = REPOSITORY.parent / "shared" / "data"
XEL = [sys.executable, "-m", "pipelines"]
# Beam's own runner, named outright, does the tasks and the grouping itself.
AS_ON_A_CLUSTER = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"
MARKUP = "</textarea></script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


def both_ways(work):
    """Its result with all loops run as Python, which checks every index, and then compiled by Numba, which does not."""
    limits = ({"FEWEST_COMPILED_ITEMS": limit, "MOST_PYTHON_SECONDS": limit} for limit in (math.inf, 0))
    return [patch.multiple("xel_model.compiled", _is_loaded=False, **own)(work)() for own in limits]


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def write_dump(path, lang, pages):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dump_xml(lang, list(pages.items())))
    return path


def write_sql(path, table, columns, values):
    definition = ",\n".join(f"  `{column}` blob" for column in columns)
    path.write_text(f"CREATE TABLE `{table}` (\n{definition}\n);\nINSERT INTO `{table}` VALUES {values};\n")
    return path


def rows(folder, pattern="*.parquet"):
    """All rows of the matching Parquet or JSONL files."""
    found = []
    for path in sorted(Path(folder).glob(pattern)):
        is_parquet = path.suffix == ".parquet"
        found += pq.read_table(path).to_pylist() if is_parquet else map(json.loads, path.read_bytes().splitlines())
    return found


def answers(folder):
    return sorted((r["doc_id"], r["start"], r["end"], r["title"] or "") for r in rows(folder, "links-*"))


def manifest(folder):
    return json.loads((Path(folder) / "manifest.json").read_text())


def versions(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def documents(count, seed=0):
    choose = random.Random(seed).choice
    picked = (choose(EXAMPLES) for _ in range(count))
    return [{"id": f"d{number}", "lang": lang, "text": text} for number, (lang, text) in enumerate(picked)]


def labelled(text, lang, titles, **fields):
    mentions = [
        {"start": text.index(name), "end": text.index(name) + len(name), "title": t} for name, t in titles.items()
    ]
    return {"lang": lang, "text": text, "mentions": mentions, **fields}


def wait_until(condition, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline and (process is None or process.poll() is None)
        time.sleep(0.01)
    return result


def copy_of_source(folder):
    """The tracked source, so that building leaves nothing in the checkout."""
    for name in ("pipelines", "transforms", "xel_model"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def install_wheel(folder):
    """Build the wheel and unpack it, as pip would. Gives the folder to import from."""
    source = copy_of_source(folder / "source")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source],
        check=True,
        capture_output=True,
        cwd=folder,
    )
    zipfile.ZipFile(next((source / "dist").glob("*.whl"))).extractall(folder / "site")
    return folder / "site"
