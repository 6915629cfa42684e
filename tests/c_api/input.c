/* Reads pairs of a channel and a reading, and prints the status and the code of each. */
#include <stdio.h>

#include "codec_encoder.h"

int main(void)
{
    for (long channel, reading; scanf("%ld %ld", &channel, &reading) == 2;) {
        int16_t code = 0;
        const qcs_status status = codec_input((unsigned)channel, (int32_t)reading, &code);
        printf("%d %d\n", status, code);
    }
    return 0;
}
