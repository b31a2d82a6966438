#include "wastelens_http.h"

#include <ctype.h>
#include <string.h>

#include <pb_decode.h>

#define MAX_HEADER_BYTES 16384
#define MAX_BODY_BYTES 65536
#define NO_NUMBER UINT32_MAX

/* Gathers small writes into one packet, and later serves small reads. */
typedef struct {
    const wastelens_transport *transport;
    uint8_t buffer[128];
    size_t start, end, total_read;
    bool broken;
} wire;

static void send_now(wire *w, const uint8_t *data, size_t size) {
    if (size && !w->broken) w->broken = !w->transport->write(w->transport->context, data, size);
}

static void flush(wire *w) {
    send_now(w, w->buffer, w->end);
    w->end = 0;
}

static void put(wire *w, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (w->end == sizeof w->buffer) flush(w);
        w->buffer[w->end++] = ((const uint8_t *)data)[i];
    }
}

static void put_text(wire *w, const char *text) { put(w, text, strlen(text)); }

/* printf would take more stack than all the rest. */
static void put_number(wire *w, size_t number) {
    char digits[20];
    size_t first = sizeof digits;
    do digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    put(w, digits + first, sizeof digits - first);
}

static void send_request(wire *w, const wastelens_client *client, const wastelens_exchange *exchange) {
    put_text(w, "POST ");
    put_text(w, exchange->path);
    put_text(w, " HTTP/1.1\r\nHost: ");
    put_text(w, client->host);
    if (client->key) {
        put_text(w, "\r\nAuthorization: Bearer ");
        put_text(w, client->key);
    }
    put_text(w, "\r\nContent-Type: application/x-protobuf\r\nAccept: application/x-protobuf"
                "\r\nConnection: close\r\nContent-Length: ");
    put_number(w, exchange->head_size + exchange->tail_size);
    put_text(w, "\r\n\r\n");
    put(w, exchange->head, exchange->head_size);
    flush(w);
    send_now(w, exchange->tail, exchange->tail_size);
}

static int next_byte(wire *w) {
    if (w->start == w->end) {
        w->start = 0;
        w->end = w->transport->read(w->transport->context, w->buffer, sizeof w->buffer);
        if (w->end == 0) {
            w->broken = true;
            return -1;
        }
    }
    w->total_read++;
    return w->buffer[w->start++];
}

/* In lower case, and cut short: only the start of a line matters. */
static bool read_line(wire *w, char *line, size_t size) {
    size_t length = 0;
    int byte;
    while ((byte = next_byte(w)) != '\n') {
        if (byte < 0 || w->total_read > MAX_HEADER_BYTES) return false;
        if (byte != '\r' && length + 1 < size) line[length++] = (char)tolower(byte);
    }
    line[length] = '\0';
    return true;
}

static uint32_t number_after(const char *line, const char *prefix, uint32_t otherwise) {
    uint32_t number = 0;
    if (strncmp(line, prefix, strlen(prefix)) != 0) return otherwise;
    line += strlen(prefix);
    while (*line == ' ' || *line == '\t') line++;
    if (!isdigit((unsigned char)*line)) return otherwise;
    while (isdigit((unsigned char)*line) && number <= MAX_BODY_BYTES)
        number = 10 * number + (uint32_t)(*line++ - '0');
    return number;
}

static bool read_body(pb_istream_t *stream, pb_byte_t *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        int byte = next_byte(stream->state);
        if (byte < 0) return false;
        data[i] = (pb_byte_t)byte;
    }
    return true;
}

static void keep_error(wire *w, wastelens_client *client, uint32_t size) {
    size_t length = 0;
    int byte;
    while (length < size && length + 1 < sizeof client->error && (byte = next_byte(w)) >= 0)
        client->error[length++] = (char)byte;
    client->error[length] = '\0';
}

static wastelens_status read_answer(wire *w, wastelens_client *client, const wastelens_exchange *exchange,
                             uint32_t *retry_after_seconds) {
    char line[48];
    uint32_t status, size = NO_NUMBER;
    bool is_protobuf = false;
    pb_istream_t body = {0};

    if (!read_line(w, line, sizeof line)) return WASTELENS_UNANSWERED;
    status = number_after(line, "http/1.1", number_after(line, "http/1.0", 0));
    client->http_status = (int)status;
    do {
        if (!read_line(w, line, sizeof line)) return WASTELENS_UNANSWERED;
        size = number_after(line, "content-length:", size);
        *retry_after_seconds = number_after(line, "retry-after:", *retry_after_seconds);
        is_protobuf |= strcmp(line, "content-type: application/x-protobuf") == 0;
    } while (line[0]);

    if (status != 200) {
        keep_error(w, client, size);
        if (status == 408 || status == 429 || status >= 500) return WASTELENS_UNANSWERED;
        return status >= 400 ? WASTELENS_REFUSED : WASTELENS_BAD_ANSWER;
    }
    /* Such as a captive portal's page. */
    if (!is_protobuf || size > MAX_BODY_BYTES) return WASTELENS_BAD_ANSWER;
    body.callback = read_body;
    body.state = w;
    body.bytes_left = size;
    if (pb_decode(&body, exchange->fields, exchange->message) && !w->broken) return WASTELENS_OK;
    return w->broken ? WASTELENS_UNANSWERED : WASTELENS_BAD_ANSWER;
}

wastelens_status wastelens_post(wastelens_client *client, const wastelens_exchange *exchange, uint32_t *retry_after_seconds) {
    wire w = {0};
    wastelens_status status;

    w.transport = &client->transport;
    client->http_status = 0;
    client->error[0] = '\0';
    if (!w.transport->connect(w.transport->context)) return WASTELENS_UNANSWERED;
    send_request(&w, client, exchange);
    /* A server that refuses the key hangs up on the upload, but has said why. */
    w.broken = false;
    status = read_answer(&w, client, exchange, retry_after_seconds);
    w.transport->close(w.transport->context);
    return status;
}
