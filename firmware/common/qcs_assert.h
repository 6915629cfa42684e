/* Checks of the runtime's own logic. No input can trip them. */
#ifndef QCS_ASSERT_H
#define QCS_ASSERT_H

/* Off by default. Define it to turn them on, for instance with -DQCS_ASSERT=assert -include assert.h. */
#ifndef QCS_ASSERT
#define QCS_ASSERT(condition) ((void)0)
#endif

/* Stops the build with an error that holds `name`. */
#define QCS_STATIC_ASSERT(name, condition) typedef char qcs_check_##name[(condition) ? 1 : -1]

#endif
