// The neutral IR, and the primitives that each target implements.
//
// A module holds one kernel, `void @zluda.kernel()`, and the functions that it reaches, which are internal and called
// directly. It describes one thread. It has no variables but read-only tables, in the global address space. Local
// memory is allocas. Every pointer has 64 bits. Volatile accesses and atomics are LLVM's, with the synchronisation
// scopes "workgroup", "agent" and the default. Float arithmetic rounds to nearest and keeps subnormal numbers.
// On request, instructions carry their line as a debug location (lines.h).
#pragma once

#include <cstdint>
#include <optional>

namespace llvm {
class Function;
class Module;
class Value;
}  // namespace llvm

namespace zluda::ptx {

inline constexpr const char* kernel_symbol = "zluda.kernel";
/// Metadata, in IR with lines, on a barrier that all threads must reach at the same instruction.
inline constexpr const char* aligned_marker = "zluda.aligned";
inline constexpr const char* neutral_data_layout = "e-i64:64-n32:64-A5-G1";

/// PTX's .const variables are global memory, read with invariant loads. A local address is the same number as its
/// generic address. A shared address is a 32-bit offset, used as `getelementptr i8, (shared_base), i32 offset`; its
/// generic form is the addrspacecast of that, and the way back is a subtraction from the generic form of the base.
namespace space {
inline constexpr unsigned generic = 0, global = 1, shared = 3, arguments = 4, local = 5;
}

/// X(name, signature, effect). The symbol is "zluda.<name>", which the device library reaches through an asm label.
/// A signature is the result, then the arguments: v void, i i32, l i64, s a shared pointer, a an arguments pointer.
/// Truth values are i32, 0 or 1.
#define ZLUDA_PRIMITIVES(X)                                                                                         \
    X(thread_id, "ii", pure)               /* %tid of a constant dimension, 0 to 2 */                               \
    X(block_size, "ii", pure)              /* %ntid */                                                              \
    X(block_id, "ii", pure)                /* %ctaid */                                                             \
    X(grid_size, "ii", pure)               /* %nctaid */                                                            \
    X(thread_index, "i", pure)             /* the place in the block: 32 times the warp, plus the lane */           \
    X(multiprocessor, "i", pure)           /* %smid, below HiddenArguments::multiprocessors */                      \
    X(parameters, "a", pure)               /* the kernel's parameters, laid out as PTX says, read-only */           \
    X(hidden_arguments, "a", pure)         /* read-only */                                                          \
    X(shared_base, "s", pure)              /* aligned to 1024 bytes */                                              \
    X(is_shared, "il", pure)               /* (generic address) */                                                  \
    X(is_local, "il", pure)                /* (generic address) */                                                  \
    X(clock, "l", reads_time)              /* cycles */                                                             \
    X(time, "l", reads_time)               /* nanoseconds */                                                        \
    X(barrier, "vii", synchronizes)        /* (number, threads or 0 for all that have not exited); orders memory */ \
    X(barrier_arrive, "vii", synchronizes) /* (number, threads) */                                                  \
    X(barrier_count, "iiii", synchronizes) /* (number, threads, truth): a barrier that counts the true ones */      \
    X(warp_sync, "vi", synchronizes)       /* (members); orders memory */                                           \
    X(shuffle, "iiii", exchanges)          /* (members, value, source lane below 32): the source's value */         \
    X(ballot, "iii", exchanges)     /* (members, truth): a bit for each member that is true and has not exited */   \
    X(active_lanes, "i", exchanges) /* the lanes that are here together */                                          \
    X(yield, "v", synchronizes)     /* a hint that the thread waits for another */                                  \
    X(exit, "v", ends_thread)       /* from any depth of calls */                                                   \
    X(abort, "v", ends_thread)      /* after a fault was recorded: the launch ends as soon as it can */

enum class Primitive : uint8_t {
#define X(name, signature, effect) name,
    ZLUDA_PRIMITIVES(X)
#undef X
};

/// Declares the primitive, or puts the right attributes on a declaration that came from the device library.
llvm::Function* declare_primitive(llvm::Module& module, Primitive primitive);

/// The primitive that `value` is, or calls.
std::optional<Primitive> primitive_of(const llvm::Value* value);

}  // namespace zluda::ptx
