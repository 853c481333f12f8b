// Preloaded into the program, it makes the local file system behave as those of clusters do. faults.py sets its
// variables.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int number_in(const char* name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static void append(const char* path, const char* line) {
  const int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
  if (write(file, line, strlen(line)) < 0) abort();
  close(file);
}

int fcntl(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  struct flock* range = va_arg(rest, struct flock*);
  va_end(rest);
  const int locks = command == F_OFD_SETLK || command == F_OFD_SETLKW || command == F_SETLK || command == F_SETLKW;
  if (locks && getenv("FAULT_LOCK_LOG") && range->l_type != F_UNLCK) {
    char line[64];
    snprintf(line, sizeof(line), "%ld %ld\n", (long)range->l_start, (long)range->l_len);
    append(getenv("FAULT_LOCK_LOG"), line);
  }
  if ((locks || command == F_SETLEASE) && number_in("FAULT_LOCK_ERROR")) {
    errno = number_in("FAULT_LOCK_ERROR");
    return -1;
  }
  return REAL(fcntl)(file, command, range);
}

int fallocate(int file, int mode, off_t offset, off_t bytes) {
  if (!number_in("FAULT_FALLOCATE_ERROR")) return REAL(fallocate)(file, mode, offset, bytes);
  errno = number_in("FAULT_FALLOCATE_ERROR");
  return -1;
}

int fstatfs(int file, struct statfs* system) {
  const int status = REAL(fstatfs)(file, system);
  if (number_in("FAULT_NFS")) system->f_type = NFS_SUPER_MAGIC;
  return status;
}

// Waits, the given time that it is called, for as long as the file FAULT_HOLD_FLAG exists, which it creates.
static void hold(void) {
  static _Atomic int calls;
  if (++calls != number_in("FAULT_HOLD_NUMBER")) return;
  append(getenv("FAULT_HOLD_FLAG"), "");
  while (access(getenv("FAULT_HOLD_FLAG"), F_OK) == 0) usleep(2000);
}

int rename(const char* from, const char* to) {
  if (getenv("FAULT_HOLD_NAME") && fnmatch(getenv("FAULT_HOLD_NAME"), basename(to), 0) == 0) hold();
  return REAL(rename)(from, to);
}

ssize_t pwrite(int file, const void* from, size_t bytes, off_t offset) {
  if (getenv("FAULT_HOLD_WRITE") && bytes >= (size_t)number_in("FAULT_HOLD_WRITE")) hold();
  return REAL(pwrite)(file, from, bytes, offset);
}
