/* A bin on a POSIX host, for trying the library against a gateway on this machine:
 *
 *     bin PORT [PICTURE]
 *
 * With no picture it sends a heartbeat. WASTELENS_KEY, or else DEVICE, names it. */

#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "wastelens.h"

static uint8_t frame[8 << 20];
static int connection, port;
static bool frame_sent_in_place;
/* Where the stack stood at the call, and the furthest that a transport function found it. */
static uintptr_t stack_top, stack_bottom = UINTPTR_MAX;

static bool tcp_connect(void *context) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct timeval timeout = {.tv_sec = 30};
    (void)context;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    connection = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (connect(connection, (struct sockaddr *)&address, sizeof address) == 0) return true;
    close(connection);
    return false;
}

static bool tcp_write(void *context, const uint8_t *data, size_t size) {
    (void)context;
    frame_sent_in_place |= data == frame;
    for (ssize_t sent; size; data += sent, size -= (size_t)sent)
        if ((sent = write(connection, data, size)) <= 0) return false;
    return true;
}

/* A byte at a time, so that it is also called from the decoder's deepest point. */
static size_t tcp_read(void *context, uint8_t *data, size_t size) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    (void)context, (void)size;
    if (here < stack_bottom) stack_bottom = here;
    return read(connection, data, 1) == 1;
}

static void tcp_close(void *context) { (void)context, close(connection); }

static void sleep_ms(void *context, uint32_t milliseconds) {
    struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    (void)context, nanosleep(&pause, NULL);
}

static wastelens_status detect(wastelens_client *client, const wastelens_options *options, const char *path) {
    static wastelens_answer answer;
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(frame, 1, sizeof frame, file) : 0;
    wastelens_status status;

    if (file) fclose(file);
    stack_top = (uintptr_t)__builtin_frame_address(0);
    status = wastelens_detect(client, frame, size, options, &answer);
    printf("state=%d\nstream=%s\nhazard=%d\nomitted=%d\n", (int)answer.decision.state,
           answer.decision.stream, answer.decision.hazard, (int)answer.omitted_count);
    for (pb_size_t i = 0; i < answer.items_count; i++)
        printf("item%d=%s %.2f\n", i, answer.items[i].category, answer.items[i].confidence);
    printf("in_place=%d\nram=%zu\n", frame_sent_in_place,
           sizeof *client + sizeof *options + sizeof answer + (size_t)(stack_top - stack_bottom));
    return status;
}

int main(int count, char **arguments) {
    wastelens_client client = {.transport = {NULL, tcp_connect, tcp_write, tcp_read, tcp_close, sleep_ms}};
    wastelens_options options = {.readings = {.has_fill_percent = true, .fill_percent = 40}};
    wastelens_pulse pulse;
    wastelens_status status;

    if (count < 2) return puts("usage: bin PORT [PICTURE]"), 2;
    signal(SIGPIPE, SIG_IGN);
    port = atoi(arguments[1]);
    client.host = "localhost";
    client.key = getenv("WASTELENS_KEY");
    client.device_id = getenv("DEVICE");
    client.boot_id = (uint32_t)getpid() ^ (uint32_t)time(NULL) << 16;
    status = count > 2 ? detect(&client, &options, arguments[2]) : wastelens_heartbeat(&client, &options, &pulse);
    printf("status=%d\nhttp=%d\nerror=%s\n", (int)status, client.http_status, client.error);
    return status != WASTELENS_OK;
}
