#include "preload/support/shield.h"

#include <errno.h>
#include <pthread.h>

void shield_raise(struct shield *shield)
{
    shield->saved_errno = errno;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &shield->mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield->cancel_state);
}

void shield_lower(const struct shield *shield)
{
    pthread_setcancelstate(shield->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shield->mask, NULL);
    errno = shield->saved_errno;
}

void shield_drop_write_signal(int write_error)
{
    if (write_error != EPIPE && write_error != EFBIG)
        return;
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, write_error == EPIPE ? SIGPIPE : SIGXFSZ);
    sigtimedwait(&raised, NULL, &(struct timespec){0});
}
