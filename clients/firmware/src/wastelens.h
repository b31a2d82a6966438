/* A wastelens client for microcontrollers: C99, no heap, protobuf over HTTP/1.1. */

#ifndef WASTELENS_H
#define WASTELENS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wastelens/v1/detection.pb.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The board's own TCP or TLS. Each function must give up after a timeout of its own. */
typedef struct {
    void *context;
    bool (*connect)(void *context);
    /* True if all of `data` was sent. */
    bool (*write)(void *context, const uint8_t *data, size_t size);
    /* Up to `size` bytes. 0 if the connection has ended, failed or timed out. */
    size_t (*read)(void *context, uint8_t *data, size_t size);
    void (*close)(void *context);
    void (*sleep_ms)(void *context, uint32_t milliseconds);
} wastelens_transport;

typedef struct {
    wastelens_transport transport;
    /* For the Host header, such as "192.168.1.20:8080". */
    const char *host;
    /* NULL for a server without keys, which then takes `device_id`. */
    const char *key;
    const char *device_id;
    /* NULL for the key's own site, or the default one. */
    const char *site_id;
    /* Random at each boot, so that request ids never repeat. */
    uint32_t boot_id;
    /* 5 if 0. */
    uint8_t max_attempts;

    /* The library's own. After a failure, `http_status` and `error` tell more. */
    uint32_t request_count;
    int http_status;
    char error[128];
} wastelens_client;

/* All zero is a fine default. */
typedef struct {
    bool fast;
    /* Seconds since 1970, or 0 for the time of arrival. */
    int64_t captured_at;
    wastelens_v1_Readings readings;
    /* Keep the id of the last call, to send the same again after WASTELENS_UNANSWERED. */
    bool is_repeat;
} wastelens_options;

typedef enum {
    WASTELENS_OK,
    /* The server was away or busy at each attempt. It may have counted the request, once. */
    WASTELENS_UNANSWERED,
    /* Such as a bad key or picture. Trying again will not help. */
    WASTELENS_REFUSED,
    WASTELENS_BAD_ARGUMENT,
    WASTELENS_BAD_ANSWER
} wastelens_status;

typedef wastelens_v1_DetectResponse wastelens_answer;
typedef wastelens_v1_HeartbeatResponse wastelens_pulse;

/* `options` may be NULL. Unless the result is WASTELENS_OK, the answer is all zero. */
wastelens_status wastelens_detect(wastelens_client *client, const uint8_t *image, size_t image_size,
                    const wastelens_options *options, wastelens_answer *answer);
wastelens_status wastelens_heartbeat(wastelens_client *client, const wastelens_options *options, wastelens_pulse *pulse);

#ifdef __cplusplus
}
#endif

#endif
