"""The time of `xel make-pairs` and `xel evaluate`, on a small and on a large input."""

from pathlib import Path

from benchmarks.measure import GOLD_SETS, arguments, gold_path, print_header, print_row, xel

_FEW_DOCUMENTS = 5


def main() -> None:
    options = arguments(__doc__, ["kb", "model"])
    kb, few = ("--kb", options.kb), options.work / "few.jsonl"
    few.write_bytes(b"".join(Path(gold_path("en-web")).read_bytes().splitlines(keepends=True)[:_FEW_DOCUMENTS]))
    make_pairs = "make-pairs", *kb, "--out", options.work / "pairs", "--overwrite"
    evaluate = "evaluate", *kb, "--model", options.model
    commands = {
        "5,000 mentions": (*make_pairs, "--max-mentions", 5000),
        "The default amount": make_pairs,
        f"{_FEW_DOCUMENTS} posts": (*evaluate, few),
        "The four gold sets": (*evaluate, *map(gold_path, GOLD_SETS)),
    }
    print_header("Command", "Input", "CPU-seconds", "Largest process, MB")
    for name, command in commands.items():
        usage = xel(*command)
        print_row(f"`{command[0]}`", name, usage.cpu_seconds, round(usage.peak_mb))


if __name__ == "__main__":
    main()
