#ifndef UCPROF_PLATFORM_ARRAY_H
#define UCPROF_PLATFORM_ARRAY_H

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#endif
