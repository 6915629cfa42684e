/* What a board port gives the application, and what it calls there. A new board is one file with these functions. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))
#define BIT(number) (UINT32_C(1) << (number))

/* The entry at reset. It sets the stack pointer to stack_top, unless the hardware has, and goes to start(). */
void boot(void);

/* Starts the clock and the UART, at QCS_SERIAL_BAUD and 8N1, and enables its receive interrupt. */
void board_init(void);

/* Sends a byte, and waits if the UART is busy. */
void board_put(uint8_t byte);

/* Sleeps until the next interrupt, unless app_has_work(). No interrupt may run between the question and the sleep. */
void board_sleep(void);

/* Only on boards with an ADC. From now on, app_tick() is called every `cycles` of 16 MHz, which is below 2^24. */
void board_start_sampling(unsigned channels, uint32_t cycles);

/* Only on boards with an ADC. One conversion, or BOARD_TIMED_OUT if it did not end. */
#define BOARD_TIMED_OUT (-1)
int32_t board_read(unsigned channel);

/* Only on boards with an ADC. Bits from the chip's random source, or 0 if that gives none. */
uint32_t board_random(void);

/* The rest is the application's. */
extern uint32_t stack_top[];
void start(void);
void app_run(void);
int app_has_work(void);

/* From interrupts. */
void app_receive(uint8_t byte);
void app_tick(void);

#endif
