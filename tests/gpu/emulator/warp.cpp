// Runs a launch on one CPU thread. Each of a warp's 32 lanes is a coroutine, which runs alone until
// it reaches a shuffle or a barrier. The warp goes on only if all its lanes have reached the same one.
#include <setjmp.h>
#include <stdio.h>
#include <ucontext.h>

#include "device.h"

Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {
constexpr int LANES = 32, FINISHED = 0;
struct Lane {
  jmp_buf resume;
  int waiting_at;  // a line of the kernel, or FINISHED
  unsigned long long offered;
  alignas(16) char stack[1 << 18];
} lanes[LANES];
unsigned long long received[LANES];
jmp_buf scheduler;
int lane;
bool lanes_exist;
Body body;
void** arguments;
char fault[200];

void pause_at(int line) {
  lanes[lane].waiting_at = line;
  if (!_setjmp(lanes[lane].resume)) _longjmp(scheduler, 1);
}

void lane_main() {
  for (;;) {
    pause_at(FINISHED);
    body(arguments);
  }
}

__attribute__((noinline)) void create_lane() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {lanes[lane].stack, 0, sizeof lanes[lane].stack};
  makecontext(&context, lane_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume_lane() {
  if (!_setjmp(scheduler)) _longjmp(lanes[lane].resume, 1);
}

void run_warp(int first_thread, bool backwards) {
  do {
    for (int n = 0; n < LANES && !*fault; n++) {
      lane = backwards ? LANES - 1 - n : n;
      threadIdx.x = first_thread + lane;
      resume_lane();
    }
    for (int n = 0; n < LANES && !*fault; n++) {
      received[n] = lanes[n].offered;
      if (lanes[n].waiting_at != lanes[0].waiting_at)
        snprintf(fault, sizeof fault, "a team diverged: member 0 waits at line %d and member %d at line %d "
                 "(0 is the kernel's end)", lanes[0].waiting_at, n, lanes[n].waiting_at);
    }
  } while (!*fault && lanes[0].waiting_at != FINISHED);
}
}  // namespace

const unsigned long long* meet(unsigned long long value, int line) {
  lanes[lane].offered = value;
  pause_at(line);
  return received;
}

void out_of_bounds(long long index, int axis, int axes, long long length) {
  snprintf(fault, sizeof fault, "index %lld is outside axis %d (length %lld) of an array with %d axes, "
           "in thread %u of block %u", index, axis, length, axes, threadIdx.x, blockIdx.x);
  _longjmp(scheduler, 1);
}

// Returns a description of the fault, or an empty string.
extern "C" const char* launch(Body kernel, void** pointers, int blocks, int threads, bool backwards) {
  body = kernel, arguments = pointers, gridDim.x = blocks, blockDim.x = threads, *fault = 0;
  for (lane = 0; lane < LANES && !lanes_exist; lane++) create_lane();
#ifdef __SSE__
  unsigned modes = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(modes | 0x8040);  // CuPy compiles with subnormals flushed to zero
#endif
  int per_block = threads / LANES, warps = blocks * per_block;
  for (int n = 0; n < warps && !*fault; n++) {
    int warp = backwards ? warps - 1 - n : n;
    blockIdx.x = warp / per_block;
    run_warp(warp % per_block * LANES, backwards);
  }
#ifdef __SSE__
  __builtin_ia32_ldmxcsr(modes);
#endif
  lanes_exist = !*fault;
  return fault;
}
