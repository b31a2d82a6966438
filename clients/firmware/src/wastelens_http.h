/* One POST and its answer. Inside the library only. */

#ifndef WASTELENS_HTTP_H
#define WASTELENS_HTTP_H

#include "wastelens.h"

/* The body is `head` and then `tail`. The answer is decoded into `message`. */
typedef struct {
    const char *path;
    const uint8_t *head, *tail;
    size_t head_size, tail_size;
    const pb_msgdesc_t *fields;
    void *message;
} wastelens_exchange;

wastelens_status wastelens_post(wastelens_client *client, const wastelens_exchange *exchange, uint32_t *retry_after_seconds);

#endif
