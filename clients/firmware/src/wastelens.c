#include "wastelens.h"

#include <string.h>

#include <pb_encode.h>

#include "wastelens_http.h"

#define DEFAULT_ATTEMPTS 5
#define FIRST_PAUSE_MS 250
#define LONGEST_PAUSE_MS 8000
#define LONGEST_RETRY_AFTER_SECONDS 60
#define IMAGE_FIELD 1
/* A field's tag and length. */
#define FIELD_START_BYTES 11

static const wastelens_options no_options = {0};

static bool copy_text(char *field, size_t size, const char *text) {
    if (!text) return true;
    if (strlen(text) >= size) return false;
    strcpy(field, text);
    return true;
}

static bool fits_a_header(const char *text) {
    while (*text > ' ' && *text <= '~') text++;
    return *text == '\0';
}

static bool is_usable(const wastelens_client *client) {
    return client->host && fits_a_header(client->host) &&
           (!client->key || fits_a_header(client->key));
}

/* 16 hex digits. Each attempt carries the same, so the server counts the request once. */
static void write_request_id(char *field, wastelens_client *client, const wastelens_options *options) {
    uint64_t id;
    if (!options->is_repeat) client->request_count++;
    id = (uint64_t)client->boot_id << 32 | client->request_count;
    for (int digit = 15; digit >= 0; digit--, id >>= 4) field[digit] = "0123456789abcdef"[id & 15];
}

/* Both kinds of request have these fields. */
#define FILL_SENDER(request, client, options)                                        \
    (write_request_id((request).request_id, client, options),                        \
     (request).has_captured_at = (options)->captured_at != 0,                        \
     (request).captured_at.seconds = (options)->captured_at,                         \
     (request).has_readings = true,                                                  \
     (request).readings = (options)->readings,                                       \
     is_usable(client) &&                                                            \
         copy_text((request).site_id, sizeof(request).site_id, (client)->site_id) && \
         copy_text((request).device_id, sizeof(request).device_id, (client)->device_id))

static wastelens_status post_with_retries(wastelens_client *client, const wastelens_exchange *exchange,
                                   size_t message_size) {
    int attempts = client->max_attempts ? client->max_attempts : DEFAULT_ATTEMPTS;
    uint32_t pause_ms = FIRST_PAUSE_MS;
    for (;;) {
        uint32_t seconds = 0, wait_ms;
        wastelens_status status = wastelens_post(client, exchange, &seconds);
        if (status != WASTELENS_OK) memset(exchange->message, 0, message_size);
        if (status != WASTELENS_UNANSWERED || --attempts == 0) return status;
        if (seconds > LONGEST_RETRY_AFTER_SECONDS) seconds = LONGEST_RETRY_AFTER_SECONDS;
        wait_ms = 1000 * seconds > pause_ms ? 1000 * seconds : pause_ms;
        /* Bins that lost the server together must not come back together. */
        wait_ms += (client->boot_id + client->request_count * 2654435761u) % pause_ms;
        client->transport.sleep_ms(client->transport.context, wait_ms);
        if (pause_ms < LONGEST_PAUSE_MS) pause_ms *= 2;
    }
}

wastelens_status wastelens_detect(wastelens_client *client, const uint8_t *image, size_t image_size,
                    const wastelens_options *options, wastelens_answer *answer) {
    wastelens_v1_DetectRequest request = wastelens_v1_DetectRequest_init_zero;
    uint8_t head[wastelens_v1_DetectRequest_size + FIELD_START_BYTES];
    pb_ostream_t stream = pb_ostream_from_buffer(head, sizeof head);
    wastelens_exchange exchange = {"/v1/detect", head, image, 0, image_size,
                            wastelens_v1_DetectResponse_fields, answer};

    if (!options) options = &no_options;
    memset(answer, 0, sizeof *answer);
    if (options->fast) request.profile = wastelens_v1_Profile_PROFILE_FAST;
    request.max_items = sizeof answer->items / sizeof answer->items[0];
    /* Fields may come in any order, so the image comes last and is never copied. */
    if (!image || !FILL_SENDER(request, client, options) ||
        !pb_encode(&stream, wastelens_v1_DetectRequest_fields, &request) ||
        !pb_encode_tag(&stream, PB_WT_STRING, IMAGE_FIELD) || !pb_encode_varint(&stream, image_size))
        return WASTELENS_BAD_ARGUMENT;
    exchange.head_size = stream.bytes_written;
    return post_with_retries(client, &exchange, sizeof *answer);
}

wastelens_status wastelens_heartbeat(wastelens_client *client, const wastelens_options *options, wastelens_pulse *pulse) {
    wastelens_v1_HeartbeatRequest request = wastelens_v1_HeartbeatRequest_init_zero;
    uint8_t head[wastelens_v1_HeartbeatRequest_size];
    pb_ostream_t stream = pb_ostream_from_buffer(head, sizeof head);
    wastelens_exchange exchange = {"/v1/heartbeat", head, NULL, 0, 0,
                            wastelens_v1_HeartbeatResponse_fields, pulse};

    if (!options) options = &no_options;
    memset(pulse, 0, sizeof *pulse);
    if (!FILL_SENDER(request, client, options) ||
        !pb_encode(&stream, wastelens_v1_HeartbeatRequest_fields, &request))
        return WASTELENS_BAD_ARGUMENT;
    exchange.head_size = stream.bytes_written;
    return post_with_retries(client, &exchange, sizeof *pulse);
}
