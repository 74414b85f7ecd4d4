// Pointwise layers whose activations go straight from a thread's registers into a warp's product,
// and whose weights wait in shared memory. Of 16 rows by 32 channels, a thread has eight adjacent
// channels in each of two rows, both before a product and after it.
//
//   ELEMENT   the 16-bit type of the activations and the weights
//   First     the formula of the first of the two steps that the kernel runs
#pragma once

#include "ampere.cuh"
// After the wrappers, whose parameters share names with a group's macros.
#include "kernel.cuh"

using Element = ELEMENT;
using Piece = Pairs<Element, 8>;

constexpr int WARPS = THREADS / 32;
constexpr int blocks_of(int count, int each = 32) { return (count + each - 1) / each; }

INLINE int lane() { return threadIdx.x % 32; }
INLINE int warp() { return threadIdx.x / 32; }
INLINE int own_row(int line) { return lane() / 4 + 8 * line; }
INLINE int own_column() { return lane() % 4 * 8; }

/// Starts to copy a constant input, seen as an array of `T`, from its element `first` on.
template <class T, int COUNT>
INLINE void fetch_constant(T (&to)[COUNT], const Args& args, int input, int first) {
  const auto* from =
      reinterpret_cast<const char*>(static_cast<const T*>(args.input[input]) + first);
  UNROLL for (u32 done = 0; done < sizeof to; done += THREADS * 16) {
    const u32 own = threadIdx.x * 16;
    if (done + THREADS * 16 <= sizeof to || done + own < sizeof to)
      copy_async(shared_address(to) + own + done, from + own + done, true);
  }
}

INLINE void await_constants() {
  commit_copies();
  await_copies<0>();
  __syncthreads();
}

/// The weights between 32 channels and 32 columns, in the order of `pack_blocks`.
struct Block {
  uint4 at[4][32];
};

/// A thread's part of a block.
struct Factors {
  uint4 at[4];
  INLINE explicit Factors(const Block& block) {
    UNROLL for (int j = 0; j < 4; j++) at[j] = block.at[j][lane()];
  }
};

/// What the sums of 32 columns start from, in the order of `pack_shifts`.
struct Shifts {
  Vector<float, 4> at[4][4];
};

/// Masking after the load, unlike a load under a condition, leaves the compiler free to put the
/// words where a product needs them. Otherwise it moves them there again for each product.
INLINE Piece kept_if(bool is_kept, Piece piece) {
  UNROLL for (u32& pair : piece.pair) pair &= -u32(is_kept);
  return piece;
}

/// A warp's sums, for another warp to add up.
struct Partial {
  Vector<float, 4> at[4][32];
};

/// A thread's part of the sums of 16 rows by 32 columns.
struct Slab {
  Vector<float, 4> at[4] = {};

  INLINE void start_from(const Shifts& shifts) {
    UNROLL for (int j = 0; j < 4; j++) at[j] = shifts.at[j][lane() % 4];
  }

  INLINE void multiply(const Piece (&x)[2], const Factors& factors) {
    const u32 low[4] = {x[0].pair[0], x[1].pair[0], x[0].pair[1], x[1].pair[1]};
    const u32 high[4] = {x[0].pair[2], x[1].pair[2], x[0].pair[3], x[1].pair[3]};
    UNROLL for (int j = 0; j < 4; j++)
        mma(Element{}, at[j].at, low, factors.at[j].x, factors.at[j].y);
    UNROLL for (int j = 0; j < 4; j++)
        mma(Element{}, at[j].at, high, factors.at[j].z, factors.at[j].w);
  }

  INLINE void put(Partial& partial) const {
    UNROLL for (int j = 0; j < 4; j++) partial.at[j][lane()] = at[j];
  }

  INLINE void add(const Partial& partial) {
    UNROLL for (int j = 0; j < 4; j++) {
      const Vector<float, 4> more = partial.at[j][lane()];
      UNROLL for (int i = 0; i < 4; i++) at[j].at[i] += more[i];
    }
  }

  INLINE Vector<float, 8> row(int line) const {
    Vector<float, 8> values;
    UNROLL for (int i = 0; i < 8; i++) values.at[i] = at[i / 2][line * 2 + i % 2];
    return values;
  }
};

/// The first step's result, rounded as it would have been stored.
INLINE Piece first_result(const Vector<float, 8>& sums, const First::Loaded& loaded) {
  Piece piece;
  UNROLL for (int i = 0; i < 8; i += 2) {
    piece.pair[i / 2] = narrow_pair(Element{}, First::apply(sums[i], loaded, i),
                                    First::apply(sums[i + 1], loaded, i + 1));
  }
  return piece;
}
