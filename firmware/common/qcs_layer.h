/* One layer of a network, and the integer operations that every kernel shares. */
#ifndef QCS_LAYER_H
#define QCS_LAYER_H

#include <stddef.h>
#include <stdint.h>

/* C99 leaves the right shift of a negative number to the compiler. This stops one that does not round down.
 */
typedef char qcs_needs_arithmetic_shift[(INT32_C(-3) >> 1) == -2 ? 1 : -1];

/* Constants marked QCS_ROM stay in flash, and must be read through qcs_rom16 or qcs_rom32. */
#ifdef __AVR__
#define QCS_ROM __attribute__((section(".progmem.data")))

static inline uint8_t qcs_rom8(const uint8_t *address)
{
    uint8_t byte;
    __asm__("lpm %0, Z" : "=r"(byte) : "z"(address));
    return byte;
}

static inline int16_t qcs_rom16(const int16_t *address)
{
    int16_t word;
    __asm__("lpm %A0, Z+\n\tlpm %B0, Z" : "=&r"(word), "+z"(address));
    return word;
}

static inline int32_t qcs_rom32(const int32_t *address)
{
    const int16_t *halves = (const int16_t *)(const void *)address;
    return qcs_rom16(halves + 1) * INT32_C(65536) + (uint16_t)qcs_rom16(halves);
}
#else
#define QCS_ROM

static inline uint8_t qcs_rom8(const uint8_t *address)
{
    return *address;
}

static inline int16_t qcs_rom16(const int16_t *address)
{
    return *address;
}

static inline int32_t qcs_rom32(const int32_t *address)
{
    return *address;
}
#endif

typedef struct {
    const int16_t *weights;
    const int32_t *bias;
    const int16_t *table; /* 257 entries, or null */
    uint32_t inputs, outputs, source, target;
    uint8_t shift, relu;
} qcs_layer;

static inline int16_t qcs_saturate(int32_t value)
{
    return (int16_t)(value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value);
}

/* Interpolates in a QCS_ROM table whose 257 entries lie 256 apart, from -32768 to 32768. Ties round upward.
 */
static inline int16_t qcs_lookup(const int16_t *table, int16_t value)
{
    const int16_t *entry = table + 128 + (value >> 8);
    const int32_t low = qcs_rom16(entry), high = qcs_rom16(entry + 1);
    return (int16_t)(low + (((high - low) * (value & 255) + 128) >> 8));
}

static inline void qcs_dense(const qcs_layer *rom, int16_t *memory)
{
    qcs_layer layer;
    for (size_t i = 0; i < sizeof layer; i++)
        ((uint8_t *)&layer)[i] = qcs_rom8((const uint8_t *)rom + i);
    for (size_t o = 0; o < layer.outputs; o++) {
        int32_t sum = qcs_rom32(layer.bias + o);
        for (size_t i = 0; i < layer.inputs; i++)
            sum += (int32_t)qcs_rom16(layer.weights++) * memory[layer.source + i];
        int16_t value = qcs_saturate(sum >> layer.shift);
        if (layer.table)
            value = qcs_lookup(layer.table, value);
        memory[layer.target + o] = layer.relu && value < 0 ? 0 : value;
    }
}

#endif
