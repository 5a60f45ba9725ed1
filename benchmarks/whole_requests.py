"""Time whole requests, for tokendex and its peers, on Mistral's 131,072 Tekken tokens.

    scripts/install peers
    .venv/bin/python benchmarks/whole_requests.py maskbench.jsonl.gz --save figures.json
    .venv/bin/python benchmarks/whole_requests.py --load figures.json --answers a.json --chart docs/peers.svg

A request goes from a line's source to a matcher, and then takes a step for each token of the line's first
text. A step fills a row of a batch's bitmask, and advances. benchmarks/inputs.py has the file's layout.

Each run is a fresh process with its vocabulary ready. It serves the lines in turn, so it may reuse its
work on earlier ones. All runs walk the same texts, and no process or cache has met a text before.

  miss       tokendex with an empty cache. The entry's write is included. Its first partial masks follow
             as the process exits, which only the CPU time counts.
  hit        tokendex on the cache of a process that served each line's last text, if it has two.
  warmed     tokendex on a cache that only `tokendex warm` has filled.
  compiling  a peer.
  loading    GLRMask on the files that it saved. To save them is not timed.
"""

from __future__ import annotations

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from answer_figures import AnswerFigures
from chart import draw
from engines import ENGINES, Tokendex, Tokens
from figures import Figures, Run, report
from inputs import KINDS, WORKLOAD, Line, encode, read_lines
from serving import Request, serve


def timed(
    engine: str, phase: str, vocabulary: Tokens, folder: Path, requests: Sequence[Request], *, load: bool
) -> Run:
    print(f"{engine}, {phase} ...", file=sys.stderr)
    timings = serve(engine, vocabulary, folder, requests, load=load)
    stored = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return Run(engine, phase, timings, stored)


def with_other_text(request: Request) -> Request:
    first, last = request.line.texts[0], request.line.texts[-1]
    return request._replace(tokens=encode(last) if last != first else [])


def our_runs(vocabulary: Tokens, scratch: Path, requests: Sequence[Request]) -> Iterator[Run]:
    miss = timed("tokendex", "miss", vocabulary, scratch / "miss", requests, load=False)
    yield miss
    if served := [request for request in requests if request.key in miss.timings]:
        serve("tokendex", vocabulary, scratch / "hit", list(map(with_other_text, served)))
        yield timed("tokendex", "hit", vocabulary, scratch / "hit", served, load=True)
        Tokendex.warm(scratch / "warmed", [request.line for request in served])
        yield timed("tokendex", "warmed", vocabulary, scratch / "warmed", served, load=True)


def peer_runs(peer: str, vocabulary: Tokens, scratch: Path, requests: Sequence[Request]) -> Iterator[Run]:
    compiling = timed(peer, "compiling", vocabulary, scratch, requests, load=False)
    yield compiling
    if ENGINES[peer].stores:
        served = [request for request in requests if request.key in compiling.timings]
        yield timed(peer, "loading", vocabulary, scratch, served, load=True)


def one_round(peers: Sequence[str], vocabulary: Tokens, requests: Sequence[Request]) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from our_runs(vocabulary, Path(scratch), requests)
    for peer in peers:
        with tempfile.TemporaryDirectory() as scratch:
            yield from peer_runs(peer, vocabulary, Path(scratch), requests)


def median_run(rounds: Sequence[Run]) -> Run:
    """Each line's request of median length, where every round served the line."""
    timings = {
        key: sorted((run.timings[key] for run in rounds), key=lambda timing: timing.total)[len(rounds) // 2]
        for key in rounds[0].timings
        if all(key in run.timings for run in rounds)
    }
    return rounds[0]._replace(timings=timings)


def measure(file: Path, lines: Sequence[Line], peers: Sequence[str], rounds: int) -> Figures:
    try:
        versions = {engine: version(engine) for engine in ("tokendex", *peers)}
    except PackageNotFoundError as error:
        sys.exit(f"{error.name} is not installed. Run `scripts/install peers`, or choose with --peers.")
    vocabulary = Tokens.of_tekken()
    requests = [Request(str(number), line, encode(line.texts[0])) for number, line in enumerate(lines)]
    every_round = [list(one_round(peers, vocabulary, requests)) for _ in range(rounds)]
    runs = list(map(median_run, zip(*every_round, strict=True)))
    return Figures(
        file.name, vocabulary.size, versions, {each.key: each.line.name for each in requests}, runs
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main(arguments: Sequence[str] | None = None) -> None:
    peers = list(ENGINES)[1:]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=WORKLOAD, help="default: the project's own")
    parser.add_argument("--kind", choices=KINDS, help="take only the lines of this kind")
    parser.add_argument("--count", type=positive, default=200, help="take the first so many (default: 200)")
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers, help="default: all")
    parser.add_argument("--rounds", type=positive, default=1, help="repeat, and keep each line's median")
    parser.add_argument("--save", type=Path, metavar="JSON", help="write every timing")
    parser.add_argument("--load", type=Path, metavar="JSON", help="report saved timings, and measure nothing")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the times")
    parser.add_argument("--answers", type=Path, nargs="+", default=[], help="of answers.py, to draw first")
    options = parser.parse_args(arguments)

    if not (source := options.load or options.file).is_file():
        parser.error(f"{source} is not a file.")
    if options.load:
        figures = Figures.load(options.load)
    elif lines := list(itertools.islice(read_lines(options.file, options.kind), options.count)):
        figures = measure(options.file, lines, options.peers, options.rounds)
    else:
        parser.error(f"{options.file} has no {options.kind or 'line'} with a valid text.")
    if options.save:
        figures.save(options.save)
    print(report(figures))
    if options.chart:
        answers = list(map(AnswerFigures.load, options.answers))
        options.chart.write_text(draw(figures, answers), encoding="utf-8")


if __name__ == "__main__":
    main()
