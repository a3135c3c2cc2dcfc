"""How many live streams one server holds: python -m bench.server --streams 30 [--commands]

It starts `rtspeech serve --websocket` on loopback, and streams speech at 10 dB to it in real time. A final's delay runs
from the moment that the audio with its endpoint was due to be sent, so a client that falls behind hides nothing.
Clients share the machine with the server. Memory and CPU come from /proc, so this needs Linux.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from websockets.asyncio.client import connect

from bench import sets
from rtspeech.audio import SAMPLE_RATE
from rtspeech.audio.conditioning import to_int16

MESSAGE_SECONDS = 0.1
N_CLIPS = 30
TARGET_DELAY_MS = 300
TARGET_MEGABYTES = 10


def resident_megabytes(pid: int) -> tuple[float, float]:
    """Now, and at the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    now, peak = (int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024 for field in ("VmRSS", "VmHWM"))
    return now, peak


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def serving(protocol: str, *options: str) -> Iterator[tuple[int, int]]:
    """The port and the process of a server on loopback."""
    command = [sys.executable, "-m", "rtspeech", "serve", protocol, "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            addresses = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            yield next(int(found[1]) for found in addresses if found), server.pid
        finally:
            server.terminate()


async def client(port: int, messages: list[bytes], start: float, period: float) -> list[tuple[float, bool]]:
    """For each message: the seconds until its reply, and whether that was a final."""
    async with connect(f"ws://127.0.0.1:{port}", proxy=None, ping_interval=None) as connection:
        await connection.send(json.dumps({"config": {"sample_rate": SAMPLE_RATE}}))
        replies = []
        for number, message in enumerate(messages):
            due = start + number * period
            await asyncio.sleep(due - time.monotonic())
            await connection.send(message)
            is_final = "text" in json.loads(await connection.recv())
            replies.append((time.monotonic() - due, is_final))
        return replies


async def load(port: int, pid: int, pcm: bytes, n_streams: int, seconds: int) -> bool:
    size = 2 * int(MESSAGE_SECONDS * SAMPLE_RATE)
    messages = [pcm[first : first + size] for first in range(0, len(pcm) - size, size)]
    await client(port, messages[:300], time.monotonic(), 0)  # pages the shared models in
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    idle_megabytes, cpu_before, start = resident_megabytes(pid)[0], cpu_seconds(pid), time.monotonic() + 1
    clients = []
    for stream in range(n_streams):
        first, count = stream * len(messages) // n_streams, round(seconds / MESSAGE_SECONDS)
        own = [messages[(first + number) % len(messages)] for number in range(count)]
        clients.append(client(port, own, start + stream / n_streams, MESSAGE_SECONDS))
    replies = [reply for each in await asyncio.gather(*clients) for reply in each]
    finals_ms = [1000 * delay for delay, is_final in replies if is_final]
    if not finals_ms:
        raise SystemExit("no utterance ended; give more --seconds")
    median, p95 = np.percentile(finals_ms, [50, 95])
    megabytes = (resident_megabytes(pid)[1] - idle_megabytes) / n_streams
    print(f"{n_streams} streams for {seconds} s; the server took {(cpu_seconds(pid) - cpu_before) / seconds:.2f} cores")
    print(f"{len(finals_ms)} finals: median {median:.0f} ms, 95 % within {p95:.0f} ms (target {TARGET_DELAY_MS})")
    print(f"slowest reply of any kind: {1000 * max(delay for delay, _ in replies):.0f} ms")
    print(f"{idle_megabytes:.0f} MB when idle, and {megabytes:.1f} MB more for each stream (target {TARGET_MEGABYTES})")
    return p95 <= TARGET_DELAY_MS and megabytes <= TARGET_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--commands", action="store_true", help="coffee orders under their grammar, not dictation")
    options = parser.parse_args()
    pcm = to_int16(sets.conversation("commands" if options.commands else "read", 10, N_CLIPS)).tobytes()
    grammar = ["--grammar", str(sets.data_folder() / "commands" / "coffee.gram")] * options.commands
    with serving("--websocket", "--max-connections", str(options.streams + 1), *grammar) as (port, pid):
        met = asyncio.run(load(port, pid, pcm, options.streams, options.seconds))
    sys.exit(0 if met else "a target was missed")


if __name__ == "__main__":
    main()
