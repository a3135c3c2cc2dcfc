"""`rtspeech decode`: .rts files to speech."""

import logging

import click

from rtspeech.cli.batch import Batch, Job, output_option

tables_option = click.option(
    "--tables", metavar="FOLDER", help="Tables from `rtspeech train vocoder`; both ends must use the same."
)


@click.command("decode")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@output_option
@click.option("--raw", is_flag=True, help="Write bare 16-bit PCM, not WAV.")
@tables_option
def command(files: tuple[str, ...], output: str, raw: bool, tables: str | None) -> None:
    """Speak .rts files as 16 kHz audio, and print the text that they carry."""
    from rtspeech.vocoder.container import read_packets
    from rtspeech.vocoder.decoder import Decoder
    from rtspeech.vocoder.text import is_text, read_text

    decoder = Decoder(tables=tables)

    def work(job: Job) -> None:
        decoder.reset()
        n_bad_texts = 0
        with click.open_file(job.source, "rb") as file:
            packets = read_packets(file, decoder.tables, job.source)
            with job.audio_output(raw=raw) as write:
                for packet in packets:
                    if text := read_text(packet):
                        click.echo(f"{job.source}: {text}" if len(files) > 1 else text, err=job.target == "-")
                    else:
                        n_bad_texts += is_text(packet)
                        write(decoder.push(packet))
                write(decoder.flush())
        if n_packets := max(decoder.n_damaged + n_bad_texts, decoder.n_lost):
            logging.getLogger("rtspeech").warning("%s: damaged or missing packets: %d", job.source, n_packets)

    Batch(files).run(work, output, ".raw" if raw else ".wav")
