/* What the fuzzers share. Each takes a seed and a number of inputs, and prints how often it saw each outcome. */
#ifndef FUZZ_H
#define FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef NDEBUG
#error "the checks are assertions"
#endif

static uint64_t dice;

/* From 0 to bound - 1, by the upper bits of Knuth's linear congruential generator. */
static inline size_t below(size_t bound)
{
    dice = dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((dice >> 32) * bound >> 32);
}

/* Takes the seed, and returns the number of inputs. */
static inline unsigned long start(int count, char **arguments)
{
    assert(count == 3);
    dice = strtoull(arguments[1], NULL, 10);
    return strtoul(arguments[2], NULL, 10);
}

/* A copy with nothing after it, so that the sanitizer sees a read of even one byte too many. */
static inline uint8_t *exact_copy(const uint8_t *bytes, size_t length)
{
    return memcpy(malloc(length), bytes, length);
}

/* One random edit, in which `special` bytes are likely. Returns the new length, which is at most `capacity`. */
static inline size_t mutate(uint8_t *bytes, size_t length, size_t capacity, const uint8_t special[4])
{
    const size_t place = below(length + 1), after = length - place;
    const uint8_t byte = below(2) ? special[below(4)] : (uint8_t)below(256);
    switch (below(after ? 8 : 2)) {
    case 0: /* insert */
        if (length == capacity)
            return length;
        memmove(bytes + place + 1, bytes + place, after);
        bytes[place] = byte;
        return length + 1;
    case 1: /* extend, now and then as far as it goes */
        for (size_t more = below(below(500) ? 12 : 2 * capacity), same = below(2); more && length < capacity; more--)
            bytes[length++] = same ? byte : (uint8_t)below(256);
        return length;
    case 2: /* delete */
        memmove(bytes + place, bytes + place + 1, after - 1);
        return length - 1;
    case 3: /* cut */
        return place;
    case 4:
        memset(bytes + place, byte, 1 + below(after));
        return length;
    case 5:
        bytes[place] = byte;
        return length;
    default:
        bytes[place] ^= (uint8_t)(1 << below(8));
        return length;
    }
}

#endif
