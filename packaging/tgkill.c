// The crate process-wrap calls tgkill, which glibc has only from 2.30 on. Linux itself has had the
// system call for much longer, so with this file the program links for an old glibc.

#include <sys/syscall.h>
#include <unistd.h>

int tgkill(pid_t process, pid_t thread, int signal) {
    return (int)syscall(SYS_tgkill, process, thread, signal);
}
