// Checks that end a test program at the first failure.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                                              \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "line %d: %s (last error: %s)\n", __LINE__, #condition, krylith_last_error());             \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)
#define OK(call) EXPECT((call) == KRYLITH_STATUS_OK)
#define FAILS(call, status, words) EXPECT((call) == KRYLITH_STATUS_##status && strstr(krylith_last_error(), words))
#define REFUSED(call, words) FAILS(call, INVALID_INPUT, words)
