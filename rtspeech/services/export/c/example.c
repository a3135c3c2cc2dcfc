/* @DESCRIPTION@: a filter from standard input to standard output.
 * Audio is bare 16-bit mono PCM, packets are an .rts file, frames are bare floats, and the rest is lines of text.
 *
 *   -m FILE   map this model, in place of the one that is linked in
#if TAKES_AUDIO
 *   -r RATE   the input's sample rate, if not 16000
#endif
#if GIVES_WORDS
 *   -g FILE   listen for this compiled grammar
 *   -s SLOT   print only the words of this slot
#endif
 */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rts_name.h"

static char memory[RTS_NAME_MEMORY_BYTES];
static rts_name_stream *stream;
#if GIVES_WORDS
static const char *slot = "";
#endif
#if TAKES_PACKETS || GIVES_PACKETS
static const unsigned char file_header[] = RTS_NAME_FILE_HEADER;
#endif

static void fail(const char *what, const char *why) {
    fprintf(stderr, "example: %s: %s\n", what, why);
    exit(1);
}

static rts_status checked(const char *what, rts_status status) {
    if (status < 0) fail(what, rts_name_explain(status));
    return status;
}

static const void *map(const char *path, size_t *n_bytes) {
    struct stat status;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status)) fail(path, strerror(errno));
    if (!status.st_size) fail(path, "the file is empty");
    void *data = mmap(NULL, *n_bytes = (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) fail(path, strerror(errno));
    close(file);
    return data;
}

/* Pull and write all that is ready. */
static void write_output(void) {
#if GIVES_AUDIO
    static int16_t samples[4096];
    size_t n;
    while (checked("pull", rts_name_pull_s16(stream, samples, 4096, &n)) == RTS_OK) fwrite(samples, 2, n, stdout);
#endif
#if GIVES_FRAMES
    static float values[4096];
    size_t n;
    while (checked("pull", rts_name_pull(stream, values, 4096, &n)) == RTS_OK) fwrite(values, 4, n, stdout);
#endif
#if GIVES_PACKETS
    unsigned char packet[RTS_NAME_MAX_PACKET_BYTES];
    size_t n;
    while (checked("pull", rts_name_pull_packet(stream, packet, sizeof packet, &n)) == RTS_OK) {
        putchar((int)n);
        fwrite(packet, 1, n, stdout);
    }
#endif
#if GIVES_EVENTS
    int64_t row[RTS_NAME_EVENT_WIDTH];
    while (checked("pull", rts_name_pull_event(stream, row, RTS_NAME_EVENT_WIDTH)) == RTS_OK)
        for (int i = 1; i <= RTS_NAME_EVENT_WIDTH; i++)
            printf("%lld%c", (long long)row[i - 1], i < RTS_NAME_EVENT_WIDTH ? '\t' : '\n');
#endif
#if GIVES_WORDS
    static char text[1 << 16];
    rts_name_result result;
    while (checked("pull", rts_name_pull_result(stream, &result)) == RTS_OK) {
        if (!result.is_final || result.verdict != RTS_NAME_ACCEPTED) continue;
        checked("text", rts_name_text(&result, slot, text, sizeof text));
        puts(text);
    }
#endif
    if (fflush(stdout) || ferror(stdout)) fail("standard output", strerror(errno));
}

static void read_input(void) {
#if TAKES_AUDIO
    static int16_t samples[4096]; /* they always fit, as the queue is emptied in between */
    size_t n_bytes = 0, n_taken;
    /* Unlike fread, read gives what a live pipe has so far, which may end in half a sample. */
    for (ssize_t n; (n = read(STDIN_FILENO, (char *)samples + n_bytes, sizeof samples - n_bytes)) != 0;) {
        if (n < 0) fail("standard input", strerror(errno));
        n_bytes += (size_t)n;
        checked("push", rts_name_push_s16(stream, samples, n_bytes / 2, &n_taken));
        write_output();
        if (n_bytes % 2) samples[0] = samples[n_bytes / 2];
        n_bytes %= 2;
    }
#endif
#if TAKES_PACKETS
    unsigned char packet[RTS_NAME_MAX_PACKET_BYTES];
    if (fread(packet, sizeof file_header, 1, stdin) != 1 || memcmp(packet, file_header, sizeof file_header))
        fail("standard input", "not an .rts file of this format version and these vocoder tables");
    for (int n; (n = getchar()) != EOF; write_output()) {
        if (fread(packet, 1, (size_t)n, stdin) < (size_t)n)
            fputs("example: warning: the file is cut off; its last packet is left out\n", stderr);
        else if (n)
            checked("push", rts_name_push_packet(stream, packet, (size_t)n));
    }
#endif
    if (ferror(stdin)) fail("standard input", strerror(errno));
}

int main(int argc, char **argv) {
    const void *model = rts_name_model;
    const char *model_name = "the model";
    size_t model_bytes = rts_name_model_bytes;
    int rate = 16000;
#if GIVES_WORDS
    const char *grammar_name = NULL;
#endif
    for (int option; (option = getopt(argc, argv, "@OPTIONS@")) != -1;) {
        if (option == 'm') model = map(model_name = optarg, &model_bytes);
#if TAKES_AUDIO
        else if (option == 'r') rate = atoi(optarg);
#endif
#if GIVES_WORDS
        else if (option == 'g') grammar_name = optarg;
        else if (option == 's') slot = optarg;
#endif
        else return 2;
    }
    if (optind < argc) fail(argv[optind], "give the input on standard input");

    rts_status status = rts_name_create(&stream, memory, sizeof memory, model, model_bytes, rate);
    if (status == RTS_INVALID) fail("-r", "the rate must be one of @RATES@");
    checked(model_name, status);
#if GIVES_WORDS
    if (grammar_name) {
        size_t n_bytes;
        const void *grammar = map(grammar_name, &n_bytes);
        checked(grammar_name, rts_name_set_grammar(stream, grammar, n_bytes));
    }
#endif
#if GIVES_PACKETS
    fwrite(file_header, sizeof file_header, 1, stdout);
#endif
    read_input();
    checked("flush", rts_name_flush(stream));
    write_output();
    return 0;
}
