"""Runs libFuzzer on each reader of files, and says what it found."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "test/fuzz/samples"
FUZZER = ROOT / "build/sanitize/bin/singa-fuzz"
WORK = ROOT / "build/fuzz"
# An input that takes longer, or asks for more at once, is a finding too.
LIMITS = ["-timeout=10", "-malloc_limit_mb=1024"]


@dataclass(frozen=True)
class Outcome:
    """One target's run."""

    target: str
    status: int
    log: Path
    text: str

    def last(self, pattern: str) -> str:
        """What the pattern's group matched last in the log, or nothing."""
        return ["", *re.findall(pattern, self.text)][-1]

    def row(self) -> list[str]:
        patterns = [r"number_of_executed_units: *(\d+)", r" cov: (\d+)", r" corp: (\d+)"]
        counts = [f"{int(count):,}" if count else "-" for count in map(self.last, patterns)]
        return [self.target, *counts, "1" if self.status else "0"]

    def finding(self) -> str:
        summary = self.last(r"SUMMARY: (.*)") or f"the fuzzer ended with status {self.status}"
        lines = [f"{self.target}: {summary}", f"  log:    {shown(self.log)}"]
        if artifact := self.last(r"Test unit written to (.*)"):
            replay = shlex.join([shown(FUZZER), *LIMITS, shown(Path(artifact))])
            lines += [
                f"  replay: SINGA_FUZZ_TARGET={self.target} {replay}",
                f"  once it is fixed, keep the file in {shown(SAMPLES / self.target)}",
            ]
        return "\n".join(lines)


def shown(path: Path) -> str:
    return os.path.relpath(path)


def fuzz(target: str, seconds: int) -> Outcome:
    """Fuzzes until the time is up or something is found. New inputs are added to the corpus."""
    corpus, findings = WORK / "corpus" / target, WORK / "findings" / target
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    command = [str(FUZZER), str(corpus), str(SAMPLES / target), *LIMITS]
    command += [f"-max_total_time={seconds}", f"-artifact_prefix={findings}/"]
    command += ["-print_final_stats=1"]
    if (dictionary := SAMPLES / f"{target}.dict").exists():
        command.append(f"-dict={dictionary}")
    environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, "SINGA_FUZZ_TARGET": target}
    log = WORK / f"{target}.log"
    sys.stderr.write(f"fuzzing {target} for {seconds} s, see {shown(log)}\n")
    with log.open("wb") as file:
        run = subprocess.run(command, env=environment, stdout=file, stderr=file, check=False)
    return Outcome(target, run.returncode, log, log.read_text(errors="replace"))


def parse_arguments() -> argparse.Namespace:
    known = sorted(folder.name for folder in SAMPLES.iterdir() if folder.is_dir())
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, metavar="S", help="for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"default: {' '.join(known)}")
    # For ./dev, so that a wrong call is refused before the long build.
    parser.add_argument("--check-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if arguments.seconds < 1:
        parser.error(f"--seconds must be at least 1, got {arguments.seconds}")
    for target in arguments.targets:
        if target not in known:
            parser.error(f'there is no target "{target}"; choose from {", ".join(known)}')
    arguments.targets = list(dict.fromkeys(arguments.targets or known))
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if arguments.check_only:
        return 0
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        outcomes = list(pool.map(lambda name: fuzz(name, arguments.seconds), arguments.targets))
    except KeyboardInterrupt:  # The running fuzzers have had it too.
        return 130
    finally:
        pool.shutdown(cancel_futures=True)

    header = ["target", "runs", "edges covered", "corpus", "findings"]
    for name, *counts in [header, *(outcome.row() for outcome in outcomes)]:
        print(f"{name:<12}", *(f"{count:>13}" for count in counts))
    failed = [outcome for outcome in outcomes if outcome.status != 0]
    for outcome in failed:
        print(f"\n{outcome.finding()}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
