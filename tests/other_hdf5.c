// Preloaded, it makes HDF5's raw read of a chunk differ in the ways that the library's documentation leaves open.
// OTHER_HDF5 is "copies", "rewords" or "same". Each call prints a line.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int64_t Id;

static int read_chunk(const char* name, Id dataset, Id transfer, const void* start, void* mask, void* to, void* room) {
  int (*usual)(Id, Id, const void*, void*, void*, void*) = dlsym(RTLD_NEXT, name);
  int (*size_of)(Id, const void*, uint64_t*) = dlsym(RTLD_NEXT, "H5Dget_chunk_storage_size");
  int (*clear_errors)(Id) = dlsym(RTLD_NEXT, "H5Eclear2");
  const char* way = getenv("OTHER_HDF5");
  fputs("raw read\n", stderr);
  uint64_t bytes = 0;
  if (strcmp(way, "copies") == 0 && size_of(dataset, start, &bytes) >= 0 && bytes > 0) {
    void* own = malloc(bytes);
    const int status = usual(dataset, transfer, start, mask, own, room);
    memcpy(to, own, bytes);
    free(own);
    return status;
  }
  const int status = usual(dataset, transfer, start, mask, to, room);
  if (strcmp(way, "rewords") == 0) clear_errors(0);
  return status;
}

int H5Dread_chunk(Id dataset, Id transfer, const void* start, void* mask, void* to) {
  return read_chunk("H5Dread_chunk", dataset, transfer, start, mask, to, NULL);
}

int H5Dread_chunk2(Id dataset, Id transfer, const void* start, void* mask, void* to, void* room) {
  return read_chunk("H5Dread_chunk2", dataset, transfer, start, mask, to, room);
}
