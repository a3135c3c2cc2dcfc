"""Every feature through every interface, beside its peer: python -m bench.matrix [--minutes 60] [PART...]

All figures are CPU time. A share of a core is CPU seconds over seconds of audio.
"""

import argparse
import tempfile
from pathlib import Path

from bench.matrix import commands, grammars, servers, streams, training


def main() -> None:
    parts = {
        "streams": streams.measure,
        "commands": lambda folder: commands.measure(folder, options.minutes),
        "grammars": grammars.measure,
        "servers": servers.measure,
        "training": training.measure,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--minutes", type=int, default=60, help="the length of the commands' long file")
    options = parser.parse_args()
    for part in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder))


if __name__ == "__main__":
    main()
